//! `leveret connection`, `leveret channel` and `leveret consumer`.

use crate::error::{Error, Result};
use crate::session::{Kind, Listing, Session};
use crate::table::{bytes, column, field};

const CONNECTION: Kind = Kind {
    noun: "connection",
    collection: "connections",
    columns: &[
        field("vhost"),
        field("name"),
        field("user"),
        field("state"),
        field("channels"),
        column("tls", "ssl"),
        column("client", "client_properties.connection_name"),
    ],
    details: &[
        column("library", "client_properties.product"),
        column("library version", "client_properties.version"),
        field("protocol"),
        column("login", "auth_mechanism"),
        column("certificate", "peer_cert_subject"),
        column("heartbeat seconds", "timeout"),
        column("received", "recv_oct").shown_as(bytes),
        column("sent", "send_oct").shown_as(bytes),
    ],
};

const CHANNEL: Kind = Kind {
    noun: "channel",
    collection: "channels",
    columns: &[
        field("vhost"),
        field("name"),
        field("user"),
        column("consumers", "consumer_count"),
        column("prefetch", "prefetch_count"),
        column("unacked", "messages_unacknowledged"),
        field("confirm"),
    ],
    details: &[column("unconfirmed", "messages_unconfirmed"), field("transactional"), field("state")],
};

const CONSUMER: Kind = Kind {
    noun: "consumer",
    collection: "consumers",
    columns: &[
        column("vhost", "queue.vhost"),
        column("queue", "queue.name"),
        column("tag", "consumer_tag"),
        column("channel", "channel_details.name"),
        column("prefetch", "prefetch_count"),
        column("acks", "ack_required"),
        field("active"),
    ],
    details: &[],
};

#[derive(clap::Subcommand)]
pub enum ConnectionVerb {
    /// List connections.
    List(Listing),
    /// Show a connection.
    Show { name: String },
    /// Close a connection, or all of a user's.
    Close {
        #[arg(required_unless_present = "of_user")]
        name: Option<String>,
        /// Close every connection of this user, in every virtual host.
        #[arg(long, value_name = "USER", conflicts_with = "name")]
        of_user: Option<String>,
        /// What the client is told.
        #[arg(long, default_value = "Closed by an operator")]
        reason: String,
    },
}

#[derive(clap::Subcommand)]
pub enum ChannelVerb {
    /// List channels.
    List(Listing),
    /// Show a channel.
    Show { name: String },
}

#[derive(clap::Subcommand)]
pub enum ConsumerVerb {
    /// List consumers.
    List(Listing),
}

pub(super) fn run_connection(verb: ConnectionVerb, session: &Session) -> Result {
    match verb {
        ConnectionVerb::List(listing) => {
            session.list(&CONNECTION, session.under_vhost(&CONNECTION), &listing)
        }
        ConnectionVerb::Show { name } => session.show(&CONNECTION, &CONNECTION.named(&name)),
        ConnectionVerb::Close { of_user: Some(_), .. } if session.chosen_vhost.is_some() => Err(
            Error::Usage("--of-user closes connections in every vhost, so it takes no --vhost".to_owned()),
        ),
        ConnectionVerb::Close { name, of_user, reason } => {
            let path = match of_user {
                Some(user) => CONNECTION
                    .all()
                    .join("username")
                    .join(&user)
                    .about(format!("connections of user {user:?}")),
                None => CONNECTION.named(&name.expect("clap requires a name or a user")),
            };
            session.client.close(&path, &reason)?;
            session.report("Closed", &path)
        }
    }
}

pub(super) fn run_channel(verb: ChannelVerb, session: &Session) -> Result {
    match verb {
        ChannelVerb::List(listing) => session.list(&CHANNEL, session.under_vhost(&CHANNEL), &listing),
        ChannelVerb::Show { name } => session.show(&CHANNEL, &CHANNEL.named(&name)),
    }
}

pub(super) fn run_consumer(ConsumerVerb::List(listing): ConsumerVerb, session: &Session) -> Result {
    session.list(&CONSUMER, session.narrowed(CONSUMER.all()), &listing)
}
