"""Makes every call that busq answers, through boto3. The argument is the wire format that this boto3 must speak."""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import boto3
from botocore.exceptions import ClientError

sqs = boto3.client("sqs", endpoint_url=os.environ["AWS_ENDPOINT_URL"])


def equal(got: object, want: object) -> None:
    assert got == want, f"got {got!r}, want {want!r}"


def refusal(call: Callable[..., object], **arguments: object) -> ClientError:
    try:
        call(**arguments)
    except ClientError as error:
        return error
    raise AssertionError(f"not refused: {arguments}")


def create(name: str, **attributes: str) -> str:
    return sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]


def attribute(url: str, name: str) -> str:
    return sqs.get_queue_attributes(QueueUrl=url, AttributeNames=[name])["Attributes"][name]


def receive(url: str, **options: object) -> list[dict[str, Any]]:
    everything = {"MaxNumberOfMessages": 10, "AttributeNames": ["All"], "MessageAttributeNames": ["All"]}
    return sqs.receive_message(QueueUrl=url, **everything, **options).get("Messages", [])


def queues() -> None:
    urls = [create(f"paged-{n}") for n in range(5)]
    pages = sqs.get_paginator("list_queues").paginate(QueueNamePrefix="paged-", PaginationConfig={"PageSize": 2})
    equal([page["QueueUrls"] for page in pages], [urls[:2], urls[2:4], urls[4:]])
    url = sqs.get_queue_url(QueueName="paged-0")["QueueUrl"]
    sqs.set_queue_attributes(QueueUrl=url, Attributes={"DelaySeconds": "7"})
    equal(attribute(url, "DelaySeconds"), "7")
    sqs.tag_queue(QueueUrl=url, Tags={"team": "a & b", "old": "1"})
    sqs.untag_queue(QueueUrl=url, TagKeys=["old"])
    equal(sqs.list_queue_tags(QueueUrl=url)["Tags"], {"team": "a & b"})
    sqs.delete_queue(QueueUrl=url)
    missing = refusal(sqs.get_queue_url, QueueName="paged-0")
    equal(type(missing), sqs.exceptions.QueueDoesNotExist)
    equal(missing.response["Error"]["Code"], "AWS.SimpleQueueService.NonExistentQueue")


def messages() -> None:
    url, body = create("messages"), ' <p class="ü">+&%20\r\n\t😀 '
    attributes = {
        "Colour": {"DataType": "String", "StringValue": "<red>"},
        "size": {"DataType": "Number.int", "StringValue": "42"},
        "seal": {"DataType": "Binary", "BinaryValue": bytes(range(256))},
    }
    sent = sqs.send_message(QueueUrl=url, MessageBody=body, MessageAttributes=attributes)
    [message] = receive(url)
    equal((message["MessageId"], message["Body"], message["MessageAttributes"]), (sent["MessageId"], body, attributes))
    sqs.change_message_visibility(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"], VisibilityTimeout=0)
    [message] = receive(url, WaitTimeSeconds=20)
    equal(message["Attributes"]["ApproximateReceiveCount"], "2")
    sqs.delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])
    equal(attribute(url, "ApproximateNumberOfMessagesNotVisible"), "0")
    sqs.send_message(QueueUrl=url, MessageBody="unwanted")
    sqs.purge_queue(QueueUrl=url)
    equal(receive(url), [])


def batches() -> None:
    url = create("batches.fifo", FifoQueue="true", ContentBasedDeduplication="true")
    entries = [{"Id": f"e{n}", "MessageBody": body, "MessageGroupId": "g"} for n, body in enumerate("abac")]
    equal(len(sqs.send_message_batch(QueueUrl=url, Entries=entries)["Successful"]), 4)
    received = receive(url)
    equal([message["Body"] for message in received], ["a", "b", "c"])
    handles = [{"Id": message["Body"], "ReceiptHandle": message["ReceiptHandle"]} for message in received]
    longer = [{**handle, "VisibilityTimeout": 600} for handle in handles]
    equal(len(sqs.change_message_visibility_batch(QueueUrl=url, Entries=longer)["Successful"]), 3)
    deleted = sqs.delete_message_batch(QueueUrl=url, Entries=[*handles, {"Id": "bad", "ReceiptHandle": "garbage"}])
    equal(len(deleted["Successful"]), 3)
    equal(
        [(f["Id"], f["Code"], f["SenderFault"]) for f in deleted["Failed"]], [("bad", "ReceiptHandleIsInvalid", True)]
    )


def dead_letters() -> None:
    dead = create("dead")
    arn = attribute(dead, "QueueArn")
    url = create("failing", RedrivePolicy=json.dumps({"deadLetterTargetArn": arn, "maxReceiveCount": 1}))
    equal(sqs.list_dead_letter_source_queues(QueueUrl=dead)["queueUrls"], [url])
    sqs.send_message(QueueUrl=url, MessageBody="poison")
    equal(len(receive(url, VisibilityTimeout=1)), 1)
    while attribute(dead, "ApproximateNumberOfMessages") == "0":
        equal(receive(url, WaitTimeSeconds=1), [])
    sqs.start_message_move_task(SourceArn=arn)
    equal([message["Body"] for message in receive(url, WaitTimeSeconds=20)], ["poison"])
    while (task := sqs.list_message_move_tasks(SourceArn=arn)["Results"][0])["Status"] == "RUNNING":
        time.sleep(0.05)
    equal((task["Status"], task["ApproximateNumberOfMessagesMoved"]), ("COMPLETED", 1))
    refusal(sqs.cancel_message_move_task, TaskHandle="no such task")


if __name__ == "__main__":
    equal(sqs.meta.service_model.protocol, sys.argv[1])
    queues()
    messages()
    batches()
    dead_letters()
