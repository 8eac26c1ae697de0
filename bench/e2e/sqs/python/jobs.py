"""A Celery app whose task fails at its first try. Run as a program, it sends a job for each line of its input."""

import os
import sys
from urllib.parse import urlsplit

from celery import Celery, Task

app = Celery("jobs", broker="sqs://" + urlsplit(os.environ["AWS_ENDPOINT_URL"]).netloc)
app.conf.task_acks_late = True
app.conf.broker_transport_options = {"is_secure": False, "visibility_timeout": 5, "polling_interval": 0.05}


@app.task(name="work", bind=True, autoretry_for=(TimeoutError,), default_retry_delay=0)
def work(task: Task, job: str) -> None:
    if task.request.retries == 0:
        raise TimeoutError(job)
    with open("done", "a") as done:
        done.write(job + "\n")


if __name__ == "__main__":
    for line in sys.stdin:
        work.delay(line.strip())
