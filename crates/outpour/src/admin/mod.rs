//! The operations behind the command line, the API and the console.

mod authority;
mod consumers;
mod dead_letters;
mod events;
mod rules;
mod tokens;
#[cfg(feature = "webhook")]
mod webhooks;

pub use authority::Admin;
pub use tokens::NewToken;
#[cfg(feature = "webhook")]
pub use webhooks::{NewWebhook, SigningSecret};
