//! A small client for the vendors' JSON APIs. It knows no vendor, and sends a token to one origin only.

mod client;
mod error;
mod headers;
mod proxy;
mod url;

pub use self::client::{ApiAccess, ApiClient, ApiToken};
pub use self::error::{AllowStatuses, ApiError};
pub use self::url::{HttpUrl, encode, encode_path};
