//! Operations on the webhooks that are added at run time.

use super::Admin;
use crate::store::WebhookRow;
use crate::webhooks::Contents;
use crate::{Error, Result, Start, WebhookSettings, Webhooks};
use serde::Serialize;
use serde_json::json;
use std::time::Duration;

const LONGEST_OVERLAP: Duration = Duration::from_hours(30 * 24);

/// What a webhook is made from.
#[derive(Clone)]
pub struct NewWebhook {
    /// The consumer's name. One that a tenant chooses gets a suffix.
    pub name: String,
    /// The tenant whose webhook it is.
    pub tenant_id: Option<String>,
    /// Must be set instead, for a webhook that gets the events of all tenants.
    pub all_tenants: bool,
    /// Where in the ledger it starts.
    pub start: Start,
    /// They need a `url`.
    pub settings: WebhookSettings,
}

/// A webhook's new secret. It is never shown again.
#[derive(Clone, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SigningSecret {
    /// The consumer's name.
    pub name: String,
    /// What its receiver verifies signatures with.
    pub secret: String,
}

impl Admin {
    /// Adds a webhook. Every relay that has [these webhooks](crate::Relay::webhooks) starts on it within a second.
    pub async fn add_webhook(&self, webhooks: &Webhooks, new: NewWebhook) -> Result<SigningSecret> {
        let (name, tenant) = (self.claim_name(&new.name), self.claim_tenant(new.tenant_id.as_deref())?);
        let store = if new.all_tenants { self.as_admin()? } else { self.within_reach().0 };
        self.permit(&new.settings)?;
        if new.all_tenants == tenant.is_some() {
            return Err(Error::Setting("a webhook needs either its tenant, or to be for all tenants".into()));
        }
        let contents = Contents::new(new.settings);
        let row = webhooks.row(&name, tenant.as_deref(), &contents)?;
        let detail = json!({ "consumer": name, "tenant_id": tenant, "settings": contents.settings.shown() });
        self.change("consumers.add", detail, store.add_webhook(row, new.start)).await?;
        Ok(SigningSecret { name, secret: contents.secret })
    }

    /// Changes the settings that are given, with no restart. A new filter applies to what it has not passed yet.
    pub async fn change_webhook(&self, webhooks: &Webhooks, name: &str, changes: WebhookSettings) -> Result<()> {
        self.permit(&changes)?;
        // The audit log comes first. It must get no giant, and no part of a password that passes for a host.
        changes.check_size()?;
        if changes.url.is_some() {
            webhooks.row(
                name,
                None,
                &Contents::new(WebhookSettings { url: changes.url.clone(), ..Default::default() }),
            )?;
        }
        let detail = json!({ "consumer": name, "settings": changes.shown() });
        self.edit(webhooks, name, ("consumers.change", detail), |contents| {
            changes.over(&contents.settings).map(|settings| contents.settings = settings)
        })
        .await
    }

    /// Gives a webhook a new secret. The old one signs too for the `overlap`, which is at most 30 days.
    pub async fn rotate_secret(&self, webhooks: &Webhooks, name: &str, overlap: Duration) -> Result<SigningSecret> {
        if overlap > LONGEST_OVERLAP {
            return Err(Error::Setting("the overlap can be at most 30 days".into()));
        }
        let (detail, mut secret) = (json!({ "consumer": name, "overlap_seconds": overlap.as_secs() }), String::new());
        self.edit(webhooks, name, ("consumers.rotate-secret", detail), |contents| {
            secret = contents.rotate(overlap);
            Ok(())
        })
        .await?;
        Ok(SigningSecret { name: name.into(), secret })
    }

    async fn edit(
        &self,
        webhooks: &Webhooks,
        name: &str,
        (action, detail): (&str, serde_json::Value),
        edit: impl FnOnce(&mut Contents) -> Result<()>,
    ) -> Result<()> {
        let rewrite = |tenant: Option<&str>, sealed: &str| -> Result<WebhookRow> {
            let mut contents = webhooks.open(tenant, sealed)?;
            edit(&mut contents)?;
            webhooks.row(name, tenant, &contents)
        };
        self.change(action, detail, self.over_consumer(name).await?.0.change_webhook(name, rewrite)).await
    }

    /// An expression runs on the relay's processor, and can read the fields that a tenant is not shown.
    fn permit(&self, settings: &WebhookSettings) -> Result<()> {
        self.require_changes()?;
        if settings.filter.is_some() && self.tenant().is_some() {
            return Err(Error::Forbidden("a tenant's token cannot set a filter; use events"));
        }
        Ok(())
    }
}
