//! The addresses of API servers and proxies.

use std::net::Ipv6Addr;

use http::Uri;
use url::Url;

const SOCKS_PORT: u16 = 1080;

/// Parses a URL, `host`, `host:port`, an IP address or `IP:port`. The scheme defaults to https.
pub(super) fn endpoint(text: &str) -> Result<Uri, &'static str> {
    const EXPECTED: &str = "must be an http or https URL, a host or host:port";
    let url = match text.parse::<Ipv6Addr>() {
        Ok(address) => format!("https://[{address}]"),
        Err(_) if text.contains("://") => text.to_owned(),
        Err(_) => format!("https://{text}"),
    };
    let url = parse(&url, &["http", "https"]).ok_or(EXPECTED)?;
    let has_user = !url.username().is_empty() || url.password().is_some();
    if has_user || url.query().is_some() || url.fragment().is_some() {
        return Err("must have no user name, password, query or fragment");
    }
    url.as_str().parse().map_err(|_| EXPECTED)
}

/// Checks and normalises a proxy's URL, which may carry a user name and password.
pub(super) fn proxy(text: &str) -> Result<String, &'static str> {
    const EXPECTED: &str = "must be an http, https or socks5 URL";
    let mut url = parse(text, &["http", "https", "socks5", "socks5h"]).ok_or(EXPECTED)?;
    if url.port_or_known_default().is_none() {
        url.set_port(Some(SOCKS_PORT)).map_err(|()| EXPECTED)?;
    }
    Ok(url.into())
}

fn parse(text: &str, schemes: &[&str]) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    (schemes.contains(&url.scheme()) && url.has_host() && url.port() != Some(0)).then_some(url)
}
