//! The file that points a shell's SDKs and tools at `postern dev`.

use anyhow::Result;

use super::{ACCOUNT, DataDir};
use crate::gateway::Gateway;
use crate::identity::{Bearer, Key, Role};

pub const NAME: &str = "env";

pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Returns the file's path.
pub fn write(
    directory: &DataDir,
    gateway: &Gateway,
    url: &str,
    key: &Key,
    database_url: &str,
) -> Result<String> {
    let (bearer, expires_at) = Bearer::new(Role::Operator, Some(ACCOUNT.into()), Some(366 * 86_400))?;
    let (id, secret, region) = (&*key.record.id, key.secret.expose(), &*gateway.config.default_region);
    // Without a secondary endpoint, the Python SDK would send its calls for statistics to Microsoft.
    let azure = format!(
        "DefaultEndpointsProtocol=http;AccountName={ACCOUNT};AccountKey={secret};QueueEndpoint={url}/{ACCOUNT};\
         QueueSecondaryEndpoint={url}/{ACCOUNT}-secondary;"
    );
    let variables = [
        ("AWS_ENDPOINT_URL", url),
        ("AWS_REGION", region),
        // The name that boto3 reads.
        ("AWS_DEFAULT_REGION", region),
        ("AWS_ACCESS_KEY_ID", id),
        ("AWS_SECRET_ACCESS_KEY", secret),
        ("AZURE_STORAGE_CONNECTION_STRING", &azure),
        ("MNS_ENDPOINT", url),
        ("MQ_ENDPOINT", url),
        ("ALIBABA_CLOUD_ACCESS_KEY_ID", id),
        ("ALIBABA_CLOUD_ACCESS_KEY_SECRET", secret),
        ("POSTERN_URL", url),
        ("POSTERN_TOKEN", &gateway.tokens.issue(&bearer, expires_at)),
        ("POSTERN_ACCOUNT", ACCOUNT),
        ("POSTERN_DATABASE_URL", database_url),
    ];
    directory
        .write(NAME, &variables.map(|(name, value)| format!("export {name}={}\n", quote(value))).concat())?;
    Ok(directory.path.join(NAME).display().to_string())
}
