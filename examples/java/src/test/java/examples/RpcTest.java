package examples;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.rabbitmq.client.AMQP;
import com.rabbitmq.client.Channel;
import com.rabbitmq.client.DeliverCallback;
import com.rabbitmq.client.Delivery;
import java.io.IOException;
import java.util.UUID;
import org.junit.jupiter.api.Test;

/** A request names the queue for its reply, and carries an id that the reply repeats. */
class RpcTest extends Example {
    @Test
    void theReplyCarriesTheRequestsId() throws Exception {
        String requests = durableQueue("square");
        serve(requests);

        String replyQueue = channel.queueDeclare().getQueue();
        var replies = new Inbox();
        channel.basicConsume(replyQueue, true, replies, consumerTag -> { });

        String id = UUID.randomUUID().toString();
        var properties = new AMQP.BasicProperties.Builder().replyTo(replyQueue).correlationId(id).build();
        channel.basicPublish("", requests, properties, bytes("12"));

        Delivery reply = replies.take();
        assertEquals(id, reply.getProperties().getCorrelationId());
        assertEquals("144", text(reply.getBody()));
    }

    private void serve(String requests) throws IOException {
        Channel server = connection.createChannel();
        DeliverCallback square = (consumerTag, request) -> {
            int number = Integer.parseInt(text(request.getBody()));
            AMQP.BasicProperties asked = request.getProperties();
            var answer = new AMQP.BasicProperties.Builder().correlationId(asked.getCorrelationId()).build();
            server.basicPublish("", asked.getReplyTo(), answer, bytes(String.valueOf(number * number)));
        };
        server.basicConsume(requests, true, square, consumerTag -> { });
    }
}
