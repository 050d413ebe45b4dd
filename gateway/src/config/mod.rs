//! The configuration of `postern serve`: a TOML file, with any setting overridable from the environment.

mod reader;
pub mod starter;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ipnet::IpNet;
use postern_engine::control::{Layout, MasterKeys, Quotas};
use postern_engine::{CellConfig, DatabaseUrl, MasterKey};

use self::reader::{Node, Reader, Table};
use crate::identity::check_issuer_url;

/// The cell that a region's own `database` is.
pub const FIRST_CELL: &str = "main";

pub struct Config {
    pub listeners: Vec<ListenerConfig>,
    pub certificates: Vec<CertificateFiles>,
    pub domain: Option<String>,
    /// May hold `{region}`.
    pub public_url: Option<String>,
    pub trusted_proxies: Vec<IpNet>,
    pub control_database: DatabaseUrl,
    pub master_keys: MasterKeys,
    pub regions: Vec<RegionConfig>,
    pub default_region: String,
    pub default_quotas: Quotas,
    pub oidc: Option<OidcConfig>,
    pub outbound: OutboundConfig,
}

pub struct ListenerConfig {
    pub address: SocketAddr,
    pub tls: bool,
    pub region: Option<String>,
}

#[derive(Clone, Debug)]
pub struct CertificateFiles {
    pub chain: PathBuf,
    pub key: PathBuf,
}

#[derive(Clone)]
pub struct RegionConfig {
    pub name: String,
    /// Each with whether new accounts may be placed on it.
    pub cells: Vec<(CellConfig, bool)>,
}

pub struct OidcConfig {
    pub issuer: String,
    pub audience: String,
    pub role_claim: String,
    pub operator_role: String,
    pub account_claim: String,
}

#[derive(Default)]
pub struct OutboundConfig {
    pub allow: Vec<IpNet>,
    pub ca_file: Option<PathBuf>,
}

pub fn check_region_name(name: &str) -> Result<String, String> {
    let is_label_char = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    let fits =
        (1..=32).contains(&name.len()) && name.bytes().all(is_label_char) && name.trim_matches('-') == name;
    if fits {
        Ok(name.into())
    } else {
        Err(format!("{name:?} is not 1 to 32 lower-case letters, digits and inner hyphens"))
    }
}

impl Config {
    /// Reports every bad setting, each with its line or variable. With no file, all come from the environment.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let read = |file: &Path| {
            std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()))
        };
        let text = file.map(read).transpose()?.unwrap_or_default();
        let reader =
            Reader::new(file.unwrap_or(Path::new("the environment")), &text, |name| std::env::var(name).ok());
        let config = reader.root().and_then(Self::read);
        match (config, reader.problems()) {
            (Some(config), problems) if problems.is_empty() => Ok(config),
            (_, problems) => bail!("the configuration has errors:\n{}", problems.join("\n")),
        }
    }

    pub fn layout(&self) -> Layout {
        let cells = |region: &RegionConfig| {
            region.cells.iter().map(|(cell, is_open)| (cell.name.clone(), *is_open)).collect()
        };
        self.regions.iter().map(|region| (region.name.clone(), cells(region))).collect()
    }

    /// Reads every setting before giving up on any.
    fn read(mut root: Table) -> Option<Self> {
        let region_tables = root.require("regions").map_or_default(Node::named_tables);
        let names: Vec<String> = region_tables.iter().map(|(name, _)| name.clone()).collect();
        let known_region = |name: &str| match names.iter().any(|known| known == name) {
            true => Ok(name.to_owned()),
            false => Err(format!("{name:?} is not one of the regions ({})", names.join(", "))),
        };
        let regions: Vec<_> = region_tables.into_iter().filter_map(read_region).collect();
        let default_region = root.take("default_region").and_then(|node| node.text(known_region));

        let certificates = root.take("certificates").map_or_default(Node::tables);
        let has_certificates = !certificates.is_empty();
        let certificates = certificates.into_iter().filter_map(read_certificate).collect();
        let listeners = root.require("listeners").map_or_default(Node::some_tables);
        let listeners = listeners
            .into_iter()
            .filter_map(|table| read_listener(table, has_certificates, known_region))
            .collect();

        let control_database =
            root.require_secret("control_database").and_then(|node| node.secret(str::parse));
        let current = root.require_secret("master_key").and_then(|node| node.secret(str::parse::<MasterKey>));
        let others = root
            .take_secret("other_master_key")
            .and_then(|node| node.secret(str::parse))
            .into_iter()
            .collect();
        let domain = root.take("domain").and_then(|node| node.text(read_domain));
        let public_url = root.take("public_url").and_then(|node| node.text(read_public_url));
        let trusted_proxies = read_networks(root.take("trusted_proxies"));
        let default_quotas = read_quotas(root.section("default_quotas"));
        let oidc = read_oidc(root.section("oidc"));
        let mut outbound = root.section("outbound");
        let outbound = OutboundConfig {
            allow: read_networks(outbound.take("allow")),
            ca_file: outbound.take("ca_file").and_then(Node::file),
        };

        Some(Self {
            listeners,
            certificates,
            domain,
            public_url,
            trusted_proxies,
            control_database: control_database?,
            master_keys: MasterKeys { current: current?, others },
            default_region: default_region.or(names.first().cloned())?,
            regions,
            default_quotas,
            oidc,
            outbound,
        })
    }
}

/// The region's own table may describe its first cell.
fn read_region((region, mut table): (String, Table)) -> Option<RegionConfig> {
    let listed = table.take("cells").map_or_default(Node::named_tables);
    let first = read_cell(&region, FIRST_CELL, &mut table, listed.is_empty());
    let listed = listed.into_iter().filter_map(|(name, mut cell)| {
        cell.check(if first.is_some() && name == FIRST_CELL {
            Err(format!("the region's own database is already the cell {FIRST_CELL}"))
        } else {
            check_region_name(&name)
        })?;
        read_cell(&region, &name, &mut cell, true)
    });
    let cells: Vec<_> = first.clone().into_iter().chain(listed).collect();
    if !cells.is_empty() && cells.iter().all(|(_, is_open)| !is_open) {
        return table.check(Err("at least one cell must take new accounts".into()));
    }
    Some(RegionConfig { name: table.check(check_region_name(&region))?, cells })
}

fn read_cell(region: &str, name: &str, table: &mut Table, required: bool) -> Option<(CellConfig, bool)> {
    let database = if required { table.require_secret("database") } else { table.take_secret("database") };
    let direct_database = table.take_secret("direct_database").and_then(|node| node.secret(str::parse));
    let is_open = table.take("new_accounts").and_then(Node::boolean);
    if database.is_none() && !required && (direct_database.is_some() || is_open.is_some()) {
        return table.check(Err("direct_database and new_accounts go beside a database".into()));
    }
    let database = database?.secret(str::parse)?;
    let cell = CellConfig { region: region.into(), name: name.into(), database, direct_database };
    Some((cell, is_open.unwrap_or(true)))
}

fn read_certificate(mut table: Table) -> Option<CertificateFiles> {
    let (chain, key) =
        (table.require("chain").and_then(Node::file), table.require("key").and_then(Node::file));
    let files = CertificateFiles { chain: chain?, key: key? };
    table.check(crate::server::load_certificate(&files).map_err(|error| format!("{error:#}")))?;
    Some(files)
}

fn read_listener(
    mut table: Table,
    has_certificates: bool,
    known_region: impl Fn(&str) -> Result<String, String>,
) -> Option<ListenerConfig> {
    let parse = |text: &str| {
        text.parse::<SocketAddr>()
            .map_err(|_| format!("{text:?} is not an IP address and port, such as 0.0.0.0:443"))
    };
    let address = table.require("address").and_then(|node| node.text(parse));
    let region = table.take("region").and_then(|node| node.text(known_region));
    let [tls, allow_plain] =
        ["tls", "allow_plain_http"].map(|name| table.take(name).and_then(Node::boolean).unwrap_or(false));
    let address = address?;
    table.check(if tls && !has_certificates {
        Err("tls = true needs at least one [[certificates]] entry".into())
    } else if !tls && !allow_plain && !address.ip().is_loopback() {
        Err(format!("{address} would serve plain HTTP beyond this machine; set tls = true, or allow_plain_http = true if a proxy adds TLS"))
    } else {
        Ok(ListenerConfig { address, tls, region })
    })
}

fn read_domain(text: &str) -> Result<String, String> {
    let is_label = |label: &str| {
        !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    if text.split('.').all(is_label) {
        Ok(text.to_ascii_lowercase())
    } else {
        Err(format!("{text:?} is not a domain such as example.com"))
    }
}

fn read_public_url(text: &str) -> Result<String, String> {
    let url = text.trim_end_matches('/');
    let parsed = url.replace("{region}", "region").parse::<http::Uri>().ok();
    let is_origin = |uri: http::Uri| {
        matches!(uri.scheme_str(), Some("http" | "https"))
            && uri.path() == "/"
            && !url.contains(['?', '#', '@'])
    };
    if parsed.is_some_and(is_origin) {
        Ok(url.into())
    } else {
        Err(format!("{text:?} is not a URL with no path, such as https://sqs.{{region}}.example.com"))
    }
}

fn read_networks(node: Option<Node>) -> Vec<IpNet> {
    let parse = |text: &str| {
        let network = text.parse().or_else(|_| text.parse::<std::net::IpAddr>().map(IpNet::from));
        network.map_err(|_| format!("{text:?} is not an address or a range such as 10.0.0.0/8"))
    };
    node.map_or_default(Node::list).into_iter().filter_map(|item| item.text(parse)).collect()
}

fn read_quotas(mut table: Table) -> Quotas {
    let mut quotas = Quotas::default();
    for name in Quotas::names() {
        let read = |text: &str| {
            let change =
                serde_json::Map::from_iter([(name.clone(), crate::quota::parse_limit(text)?.into())]);
            quotas.with(&change).map_err(|error| error.to_string())
        };
        quotas = table.take(&name).and_then(|node| node.text(read)).unwrap_or(quotas);
    }
    quotas
}

fn read_oidc(mut table: Table) -> Option<OidcConfig> {
    let any = |text: &str| Ok(text.to_owned());
    let mut optional =
        |name, default: &str| table.take(name).and_then(|node| node.text(any)).unwrap_or(default.into());
    let (role_claim, operator_role) =
        (optional("role_claim", "postern_role"), optional("operator_role", "operator"));
    let account_claim = optional("account_claim", "postern_account");
    let (issuer, audience) = match (table.take("issuer"), table.take("audience")) {
        (None, None) if !table.is_given() => return None,
        (Some(issuer), Some(audience)) => {
            (issuer.text(|text| check_issuer_url(text).and(any(text))), audience.text(any))
        }
        _ => return table.check(Err("it needs both issuer and audience".into())),
    };
    Some(OidcConfig { issuer: issuer?, audience: audience?, role_claim, operator_role, account_claim })
}
