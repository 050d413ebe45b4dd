//! A second gateway on the same databases: a `postern serve`, with a plain listener and one for TLS.

use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Result, ensure};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

use crate::process::Process;
use crate::server::{Access, Server};

pub struct Second {
    pub process: Process,
    pub plain: Access,
    pub secure: Access,
}

impl Second {
    pub async fn start(server: &Server) -> Result<Self> {
        let certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=benchmark \
                       -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
                       -keyout key.pem -out chain.pem";
        let made =
            Command::new("openssl").args(certify.split(' ')).current_dir(&server.directory).output()?;
        ensure!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(server.directory.join("chain.pem"))?)?;
        let client =
            ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()));
        let tls = Arc::new(
            client.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth(),
        );

        let free = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
        let [plain, secure] = [free[0].local_addr()?, free[1].local_addr()?];
        drop(free);
        let (database, file) = (server.database_url(), server.directory.join("second.toml"));
        let control = database.replace("region_us_east_1", "control");
        let config = format!(
            r#"control_database = "{control}"
               master_key = {{ file = "master.key" }}
               regions.us-east-1.database = "{database}"
               listeners = [{{ address = "{plain}" }}, {{ address = "{secure}", tls = true }}]
               certificates = [{{ chain = "chain.pem", key = "key.pem" }}]"#
        );
        std::fs::write(&file, config)?;
        let mut command = Command::new(&server.program);
        command.env("POSTERN_LOG", "warn").args(["serve", "--config"]).arg(file);
        let (process, _) = Process::start(&mut command, || TcpStream::connect(secure).ok()).await?;
        let at = |address: std::net::SocketAddr, tls| Access {
            address: address.to_string(),
            tls,
            ..server.access()
        };
        Ok(Self { process, plain: at(plain, None), secure: at(secure, Some(tls)) })
    }
}
