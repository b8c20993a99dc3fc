//! The methods of an open channel, as requests to the session.

use leveret_amqp_codec::{Frame, Method, ReplyCode};
use leveret_broker::{
    BindingDefinition, Destination, ExchangeDefinition, Fetched, Name, Outcome, QueueDefinition, Subscribe,
};
use leveret_fields::Table;

use super::Engine;
use crate::fault::Fault;

fn text(bytes: &[u8]) -> Result<&str, Fault> {
    str::from_utf8(bytes).map_err(|_| Fault::new(ReplyCode::FrameError, "Malformed UTF-8 in shortstr"))
}

fn name(bytes: &[u8]) -> Result<Name, Fault> {
    text(bytes).map(Name::without_line_breaks)
}

fn not_implemented(text: impl std::fmt::Display) -> Fault {
    Fault::new(ReplyCode::NotImplemented, text)
}

fn clamp(count: u64) -> u32 {
    count.try_into().unwrap_or(u32::MAX)
}

fn binding(
    source: &[u8],
    destination: Destination,
    key: &[u8],
    arguments: Table<'_>,
) -> Result<BindingDefinition, Fault> {
    Ok(BindingDefinition {
        source: name(source)?,
        destination,
        key: text(key)?.into(),
        arguments: arguments.to_buf(),
    })
}

impl Engine {
    #[inline(always)]
    pub(super) fn on_method(&mut self, frame: Frame<'_>, rest: &mut &[u8]) -> Result<(), Fault> {
        let number = frame.channel;
        let handled = match Method::decode_publish_or_ack(frame.payload) {
            Some(Method::BasicPublish { exchange, routing_key, mandatory, immediate: false }) => {
                self.on_publish(number, (exchange, routing_key), mandatory, rest)
            }
            Some(Method::BasicAck { delivery_tag, multiple }) => {
                self.session.settle(number, delivery_tag, multiple, Outcome::Accepted).map_err(Fault::from)
            }
            _ => self.on_request(number, Method::decode(frame.payload)?),
        };
        handled.map_err(|fault| {
            fault.caused_by(
                Method::decode(frame.payload).map_or_else(|error| error.id(), |method| method.id()),
            )
        })
    }

    #[inline(never)]
    fn on_request(&mut self, number: u16, method: Method<'_>) -> Result<(), Fault> {
        if let Some((tag, multiple, outcome)) = settlement(method) {
            return Ok(self.session.settle(number, tag, multiple, outcome)?);
        }
        if self.session.has_commands() {
            self.exchange();
        }
        let (reply, no_wait) = match method.id().class {
            40 => self.on_exchange_method(method)?,
            50 => return self.on_queue_method(number, method),
            60 => return self.on_basic_method(number, method),
            _ => self.on_channel_method(number, method)?,
        };
        self.reply(number, reply, no_wait)
    }

    fn reply(&mut self, number: u16, reply: Method<'_>, no_wait: bool) -> Result<(), Fault> {
        if !no_wait {
            self.output.send(number, reply);
        }
        Ok(())
    }

    fn on_channel_method(
        &mut self,
        number: u16,
        method: Method<'_>,
    ) -> Result<(Method<'static>, bool), Fault> {
        let reply = match method {
            Method::ChannelOpen => {
                return Err(Fault::new(ReplyCode::ChannelError, "second 'channel.open' seen"));
            }
            Method::ChannelClose { .. } => {
                self.session.close_channels(&[number], &mut self.output);
                self.channels.remove(number);
                Method::ChannelCloseOk
            }
            Method::ChannelFlow { active: true } => Method::ChannelFlowOk { active: true },
            Method::ChannelFlow { active: false } => return Err(not_implemented("active=false")),
            Method::AccessRequest { .. } => Method::AccessRequestOk { ticket: 1 },
            Method::ConfirmSelect { no_wait } => {
                self.session.select_confirms(number)?;
                return Ok((Method::ConfirmSelectOk, no_wait));
            }
            Method::TxSelect => self.session.select_transactions(number).map(|()| Method::TxSelectOk)?,
            Method::TxCommit => self.session.commit(number, &mut self.output).map(|()| Method::TxCommitOk)?,
            Method::TxRollback => self.session.rollback(number).map(|()| Method::TxRollbackOk)?,
            _ => return Err(not_a_request()),
        };
        Ok((reply, false))
    }

    fn on_exchange_method(&mut self, method: Method<'_>) -> Result<(Method<'static>, bool), Fault> {
        let (session, output) = (&self.session, &mut self.output);
        match method {
            Method::ExchangeDeclare { exchange, passive: true, no_wait, .. } => {
                session.check_exchange(&name(exchange)?)?;
                Ok((Method::ExchangeDeclareOk, no_wait))
            }
            Method::ExchangeDeclare {
                exchange,
                kind,
                durable,
                auto_delete,
                internal,
                no_wait,
                arguments,
                ..
            } => {
                let (name, kind, arguments) = (name(exchange)?, text(kind)?.into(), arguments.to_buf());
                session.declare_exchange(
                    ExchangeDefinition { name, kind, durable, auto_delete, internal, arguments },
                    output,
                )?;
                Ok((Method::ExchangeDeclareOk, no_wait))
            }
            Method::ExchangeDelete { exchange, if_unused, no_wait } => {
                session.delete_exchange(&name(exchange)?, if_unused, output)?;
                Ok((Method::ExchangeDeleteOk, no_wait))
            }
            Method::ExchangeBind { destination, source, routing_key, no_wait, arguments } => {
                session.bind(
                    binding(source, Destination::Exchange(name(destination)?), routing_key, arguments)?,
                    output,
                )?;
                Ok((Method::ExchangeBindOk, no_wait))
            }
            Method::ExchangeUnbind { destination, source, routing_key, no_wait, arguments } => {
                session.unbind(
                    binding(source, Destination::Exchange(name(destination)?), routing_key, arguments)?,
                    output,
                )?;
                Ok((Method::ExchangeUnbindOk, no_wait))
            }
            _ => Err(not_a_request()),
        }
    }

    /// The empty name stands for the queue that the channel declared last.
    fn queue_name(&mut self, number: u16, queue: &[u8]) -> Result<Name, Fault> {
        if !queue.is_empty() {
            return name(queue);
        }
        self.channels
            .at(number)
            .last_queue
            .clone()
            .ok_or_else(|| Fault::new(ReplyCode::NotFound, "no previously declared queue"))
    }

    /// With the queue's name and the key both empty, the key is the queue's name too.
    fn queue_binding(
        &mut self,
        number: u16,
        [queue, exchange, key]: [&[u8]; 3],
        arguments: Table<'_>,
    ) -> Result<BindingDefinition, Fault> {
        let name = self.queue_name(number, queue)?;
        let key = if queue.is_empty() && key.is_empty() { name.as_bytes() } else { key };
        binding(exchange, Destination::Queue(name.clone()), key, arguments)
    }

    fn on_queue_method(&mut self, number: u16, method: Method<'_>) -> Result<(), Fault> {
        match method {
            Method::QueueDeclare { queue, passive, durable, exclusive, auto_delete, no_wait, arguments } => {
                let name = name(queue)?;
                let (name, counts) = if passive {
                    self.session.check_queue(&name).map(|counts| (name, counts))?
                } else {
                    let definition = QueueDefinition {
                        name,
                        durable,
                        exclusive,
                        auto_delete,
                        arguments: arguments.to_buf(),
                    };
                    self.session.declare_queue(definition, &mut self.output)?
                };
                self.channels.at(number).last_queue = Some(name.clone());
                let (message_count, consumer_count) = (clamp(counts.ready), clamp(counts.consumers));
                self.reply(
                    number,
                    Method::QueueDeclareOk { queue: name.as_bytes(), message_count, consumer_count },
                    no_wait,
                )
            }
            Method::QueueBind { queue, exchange, routing_key, no_wait, arguments } => {
                let binding = self.queue_binding(number, [queue, exchange, routing_key], arguments)?;
                self.session.bind(binding, &mut self.output)?;
                self.reply(number, Method::QueueBindOk, no_wait)
            }
            Method::QueueUnbind { queue, exchange, routing_key, arguments } => {
                let binding = self.queue_binding(number, [queue, exchange, routing_key], arguments)?;
                self.session.unbind(binding, &mut self.output)?;
                self.reply(number, Method::QueueUnbindOk, false)
            }
            Method::QueuePurge { queue, no_wait } => {
                let name = self.queue_name(number, queue)?;
                let message_count = clamp(self.session.purge_queue(&name, &mut self.output)?);
                self.reply(number, Method::QueuePurgeOk { message_count }, no_wait)
            }
            Method::QueueDelete { queue, if_unused, if_empty, no_wait } => {
                let name = self.queue_name(number, queue)?;
                let message_count =
                    clamp(self.session.delete_queue(&name, if_unused, if_empty, &mut self.output)?);
                self.reply(number, Method::QueueDeleteOk { message_count }, no_wait)
            }
            _ => Err(not_a_request()),
        }
    }

    fn on_basic_method(&mut self, number: u16, method: Method<'_>) -> Result<(), Fault> {
        match method {
            Method::BasicPublish { .. } => Err(not_implemented("immediate=true")),
            Method::BasicQos { prefetch_size: 0, prefetch_count, global } => {
                self.session.set_prefetch(number, prefetch_count.into(), global);
                self.reply(number, Method::BasicQosOk, false)
            }
            Method::BasicQos { prefetch_size, .. } => {
                Err(not_implemented(format_args!("prefetch_size!=0 ({prefetch_size})")))
            }
            Method::BasicConsume { queue, consumer_tag, no_ack, exclusive, no_wait, arguments, .. } => {
                // The tag may be that of a consumer whose queue was deleted a moment ago.
                self.exchange();
                let queue = &self.queue_name(number, queue)?;
                let tag = self.session.consume(
                    number,
                    Subscribe { queue, tag: text(consumer_tag)?, no_ack, exclusive, arguments },
                )?;
                self.reply(number, Method::BasicConsumeOk { consumer_tag: tag.as_bytes() }, no_wait)
            }
            Method::BasicCancel { consumer_tag, no_wait } => {
                self.session.cancel(number, text(consumer_tag)?, &mut self.output);
                self.reply(number, Method::BasicCancelOk { consumer_tag }, no_wait)
            }
            // Some clients answer the broker's own cancel.
            Method::BasicCancelOk { .. } => Ok(()),
            Method::BasicGet { queue, no_ack } => self.on_get(number, queue, no_ack),
            Method::BasicRecover { requeue: true } | Method::BasicRecoverAsync { requeue: true } => {
                self.session.recover(number);
                self.reply(number, Method::BasicRecoverOk, matches!(method, Method::BasicRecoverAsync { .. }))
            }
            Method::BasicRecover { .. } | Method::BasicRecoverAsync { .. } => {
                Err(not_implemented("requeue=false"))
            }
            _ => Err(not_a_request()),
        }
    }

    fn on_get(&mut self, number: u16, queue: &[u8], no_ack: bool) -> Result<(), Fault> {
        let name = self.queue_name(number, queue)?;
        let Some(Fetched { tag, delivery, remaining }) =
            self.session.get(number, &name, no_ack, &mut self.output)?
        else {
            return self.reply(number, Method::BasicGetEmpty, false);
        };
        let (exchange, routing_key) = (delivery.message.exchange(), delivery.message.routing_key());
        let (redelivered, message_count) = (delivery.redelivered, clamp(remaining));
        self.output.send(
            number,
            Method::BasicGetOk { delivery_tag: tag, redelivered, exchange, routing_key, message_count },
        );
        self.output.send_content(number, &delivery.message, delivery.added_header());
        Ok(())
    }
}

fn not_a_request() -> Fault {
    Fault::new(ReplyCode::CommandInvalid, "unimplemented method")
}

/// The delivery tag, whether earlier ones are included, and the outcome.
#[inline]
pub(super) fn settlement(method: Method<'_>) -> Option<(u64, bool, Outcome)> {
    let refusal = |requeue, requeued| if requeue { requeued } else { Outcome::Rejected };
    match method {
        Method::BasicAck { delivery_tag, multiple } => Some((delivery_tag, multiple, Outcome::Accepted)),
        Method::BasicNack { delivery_tag, multiple, requeue } => {
            Some((delivery_tag, multiple, refusal(requeue, Outcome::Returned)))
        }
        Method::BasicReject { delivery_tag, requeue } => {
            Some((delivery_tag, false, refusal(requeue, Outcome::Failed)))
        }
        _ => None,
    }
}
