import os
from queue import Queue

import pika

url = os.environ.get("AMQP_URL", "amqp://guest:guest@127.0.0.1:5672/%2F")
with pika.Connection(pika.URLParameters(url)) as connection:
    channel = connection.channel()
    channel.queue_declare("hello", durable=True)
    confirms: Queue[object] = Queue()
    channel.confirm_delivery(lambda frame: confirms.put(frame.method))
    persistent = pika.BasicProperties(delivery_mode=pika.DeliveryMode.Persistent)
    channel.basic_publish("", "hello", b"Hello, World!", persistent)
    assert isinstance(confirms.get(timeout=10), pika.spec.Basic.Ack)  # Now on disk.
    _method, _properties, body = channel.basic_get("hello", auto_ack=True)
    print(body)
    assert body == b"Hello, World!"
