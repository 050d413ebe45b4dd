//! PostgreSQL URLs as libpq and managed providers write them.

use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::config::{Host, SslMode, TargetSessionAttrs};

/// Hints for other drivers, which providers put in their URLs.
const FOREIGN_OPTIONS: [&str; 6] =
    ["pgbouncer", "supa", "schema", "connection_limit", "pool_timeout", "gssencmode"];

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct TlsOptions {
    pub root_certificates: Option<PathBuf>,
    pub client_certificate: Option<PathBuf>,
    pub client_key: Option<PathBuf>,
    pub any_host_name: bool,
}

/// Its `Debug` form hides the password.
#[derive(Clone, Debug, PartialEq)]
pub struct DatabaseUrl {
    pub(super) config: tokio_postgres::Config,
    pub(super) tls: TlsOptions,
}

impl FromStr for DatabaseUrl {
    type Err = String;

    fn from_str(url: &str) -> Result<Self, String> {
        if !url.starts_with("postgres://") && !url.starts_with("postgresql://") {
            return Err("a database URL starts with postgres:// or postgresql://".into());
        }
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let mut tls = TlsOptions::default();
        let mut mode = None;
        let mut kept = Vec::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            let path = || Some(PathBuf::from(&*percent_decode_str(value).decode_utf8_lossy()));
            match name {
                "sslmode" => mode = Some(value),
                "ssl" if value == "true" => mode = mode.or(Some("require")),
                "sslrootcert" if value == "system" => {}
                "sslrootcert" => tls.root_certificates = path(),
                "sslcert" => tls.client_certificate = path(),
                "sslkey" => tls.client_key = path(),
                // Postern always needs the primary.
                "target_session_attrs" => {}
                _ if FOREIGN_OPTIONS.contains(&name) => {}
                _ => kept.push(pair),
            }
        }
        let mut config: tokio_postgres::Config =
            format!("{base}?{}", kept.join("&")).parse().map_err(|error| super::describe(&error))?;
        if config.get_hosts().is_empty() {
            return Err("the database URL names no host".into());
        }

        let local = config.get_hosts().iter().all(is_local);
        config.ssl_mode(match mode {
            Some("disable") => SslMode::Disable,
            // `prefer` would let anyone on the path turn TLS off.
            None | Some("allow" | "prefer") if local => SslMode::Disable,
            None | Some("allow" | "prefer" | "require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(other) => return Err(format!("sslmode {other:?} is not known; use verify-full or disable")),
        });
        tls.any_host_name = mode == Some("verify-ca");
        if tls.any_host_name && tls.root_certificates.is_none() {
            return Err("sslmode=verify-ca needs sslrootcert, or any public certificate would pass".into());
        }
        if tls.client_certificate.is_some() != tls.client_key.is_some() {
            return Err("sslcert and sslkey go together".into());
        }

        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        config.keepalives_idle(Duration::from_secs(10)).keepalives_interval(Duration::from_secs(2));
        if config.get_tcp_user_timeout().is_none() {
            config.tcp_user_timeout(Duration::from_secs(15));
        }
        if config.get_application_name().is_none() {
            config.application_name("postern");
        }
        Ok(Self { config, tls })
    }
}

fn is_local(host: &Host) -> bool {
    match host {
        Host::Unix(_) => true,
        Host::Tcp(name) => {
            name == "localhost" || name.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mode(url: &str) -> SslMode {
        url.parse::<DatabaseUrl>().unwrap().config.get_ssl_mode()
    }

    #[test]
    fn remote_hosts_need_tls_unless_it_is_turned_off() {
        assert_eq!(mode("postgres://u:p@db.example.com/d"), SslMode::Require);
        assert_eq!(mode("postgres://u:p@db.example.com/d?sslmode=prefer"), SslMode::Require);
        assert_eq!(mode("postgres://u:p@localhost,db.example.com/d"), SslMode::Require);
        assert_eq!(mode("postgres://u:p@db.example.com/d?sslmode=disable"), SslMode::Disable);
        assert_eq!(mode("postgres://u:p@127.0.0.1/d"), SslMode::Disable);
        assert_eq!(mode("postgresql:///d?host=%2Frun%2Fpostgresql"), SslMode::Disable);
    }

    #[test]
    fn takes_the_urls_that_providers_hand_out() {
        for query in [
            "sslmode=require&channel_binding=require",
            "sslmode=verify-full&sslrootcert=system",
            "sslmode=require&supa=base-pooler.x&pgbouncer=true",
            "ssl=true&target_session_attrs=primary",
            "sslmode=verify-ca&sslrootcert=ca.pem&sslcert=c.pem&sslkey=k.pem",
        ] {
            assert_eq!(
                mode(&format!("postgresql://u:p%40ss@db.example.com:25060/d?{query}")),
                SslMode::Require
            );
        }
    }

    #[test]
    fn errors_name_the_cause_and_never_the_password() {
        for (query, cause) in
            [("sslmode=yes", "sslmode"), ("colour=red", "colour"), ("sslmode=verify-ca", "sslrootcert")]
        {
            let error = format!("postgres://u:hunter2@h/d?{query}").parse::<DatabaseUrl>().unwrap_err();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
