//! A broker to connect to.

use leveret_net::{Connector, Stream};
use tokio::net::TcpStream;

use crate::{Error, Url};

/// A URL, with the certificates that it names loaded.
#[derive(Clone)]
pub struct Server {
    url: Url,
    connector: Option<Connector>,
}

impl Server {
    pub fn new(url: Url) -> Result<Self, Error> {
        Ok(Self { connector: url.tls.as_ref().map(Connector::load).transpose().map_err(Error::Tls)?, url })
    }

    pub fn url(&self) -> &Url {
        &self.url
    }

    pub(crate) async fn connect(&self) -> Result<Stream, Error> {
        let Url { host, port, .. } = &self.url;
        let connect = async {
            let socket = TcpStream::connect((host.as_str(), *port)).await?;
            socket.set_nodelay(true)?;
            match &self.connector {
                // Boxed, since a handshake is large and most connections make none.
                Some(connector) => Box::pin(connector.connect(host, socket)).await,
                None => Ok(socket.into()),
            }
        };
        connect.await.map_err(|cause| Error::Connect { address: self.url.address(), cause })
    }
}
