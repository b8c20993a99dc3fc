package examples;

import java.util.List;
import org.springframework.amqp.support.converter.Jackson2JsonMessageConverter;
import org.springframework.amqp.support.converter.MessageConverter;
import org.springframework.boot.SpringBootConfiguration;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.autoconfigure.amqp.RabbitConnectionDetails;
import org.springframework.context.annotation.Bean;

/** What the examples share: Spring Boot's defaults, JSON bodies and the broker's address. */
@SpringBootConfiguration
@EnableAutoConfiguration
class ExampleApplication {
    @Bean
    MessageConverter json() {
        return new Jackson2JsonMessageConverter("examples");
    }

    /** The client parses the URL, because spring.rabbitmq.addresses would not decode a vhost such as %2F. */
    @Bean
    RabbitConnectionDetails broker() throws Exception {
        var url = new com.rabbitmq.client.ConnectionFactory();
        url.setUri(System.getenv().getOrDefault("AMQP_URL", "amqp://guest:guest@127.0.0.1:5672/%2F"));
        return new RabbitConnectionDetails() {
            @Override
            public List<Address> getAddresses() {
                return List.of(new Address(url.getHost(), url.getPort()));
            }

            @Override
            public String getUsername() {
                return url.getUsername();
            }

            @Override
            public String getPassword() {
                return url.getPassword();
            }

            @Override
            public String getVirtualHost() {
                return url.getVirtualHost();
            }
        };
    }
}
