package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;
import org.springframework.amqp.core.DirectExchange;
import org.springframework.amqp.core.ExchangeBuilder;
import org.springframework.amqp.rabbit.annotation.Exchange;
import org.springframework.amqp.rabbit.annotation.Queue;
import org.springframework.amqp.rabbit.annotation.QueueBinding;
import org.springframework.amqp.rabbit.annotation.RabbitListener;
import org.springframework.amqp.support.AmqpHeaders;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.test.context.TestConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.messaging.handler.annotation.Header;

/** An x-delayed-message exchange holds each message for the time that the message asks for. */
class DelayedMessageTest extends Example {
    record Reminder(String text, long delayMillis) { }

    @TestConfiguration
    static class Recipient {
        final BlockingQueue<Reminder> received = new LinkedBlockingQueue<>();

        @Bean
        static DirectExchange reminders() {
            return ExchangeBuilder.directExchange(unique("reminders")).delayed().autoDelete().build();
        }

        @RabbitListener(bindings = @QueueBinding(
            value = @Queue,
            exchange = @Exchange(name = "#{reminders.name}", declare = "false"),
            key = "due"))
        void remind(String text, @Header(AmqpHeaders.RECEIVED_DELAY) long delayMillis) {
            received.add(new Reminder(text, delayMillis));
        }
    }

    @Test
    void theShorterDelayEndsFirst(@Autowired DirectExchange reminders, @Autowired Recipient recipient)
            throws Exception {
        var later = new Reminder("later", 2000);
        var sooner = new Reminder("sooner", 100);
        Instant start = Instant.now();
        for (Reminder reminder : List.of(later, sooner)) {
            template.convertAndSend(reminders.getName(), "due", reminder.text(), message -> {
                message.getMessageProperties().setDelayLong(reminder.delayMillis());
                return message;
            });
        }

        assertEquals(List.of(sooner, later), take(recipient.received, 2));
        assertTrue(Duration.between(start, Instant.now()).toMillis() >= later.delayMillis());
    }
}
