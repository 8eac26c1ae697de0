import json
import random

import pytest

import busq
from busq._json import decode_answer, encode_payload

ATOMS = ["1.10", "1e400", "-0", "9" * 5000, "null", "true", '"payload"', r'"\"]},\\"', '"é😀"', "[ ]", "{}"]


def random_json(rng: random.Random, depth: int = 0) -> str:
    if depth == 4 or rng.random() < 0.4:
        return rng.choice(ATOMS)
    gap = rng.choice(["", " ", "\r\n\t"])
    items = [random_json(rng, depth + 1) for _ in range(rng.randint(1, 3))]
    if rng.random() < 0.5:
        return f"[{gap}{f'{gap},'.join(items)}]"
    return "{" + ",".join(f'{gap}"{rng.choice(["payload", "messages"])}"{gap}:{item}' for item in items) + gap + "}"


def random_answer(rng: random.Random) -> tuple[str, list[str]]:
    payloads = [random_json(rng) for _ in range(rng.randint(0, 3))]
    messages = ", ".join(f'{{"meta": {{"payload": "x"}}, "payload" : {text} , "seq": 1}}' for text in payloads)
    return f' {{"messages": [{messages}], "cursor": 7}}\n', payloads


def test_payloads_are_cut_out_exactly() -> None:
    for seed in range(500):
        text, payloads = random_answer(random.Random(seed))
        expected = [{"meta": {"payload": "x"}, "payload": payload, "seq": 1} for payload in payloads]
        assert decode_answer(text) == {"messages": expected, "cursor": 7}, seed


def test_other_members_named_payload_are_decoded() -> None:
    details = {"payload": {"payload": 1}, 'x"payload': 0, "list": [{"payload": 0}], "text": '"payload":0'}
    assert decode_answer(json.dumps({"details": details, "payload": 5})) == {"details": details, "payload": "5"}


def test_a_mangled_answer_is_accepted_only_if_it_is_still_json() -> None:
    refused = 0
    for seed in range(3000):
        rng = random.Random(seed)
        text, _ = random_answer(rng)
        at = rng.randrange(len(text))
        text = text[:at] + rng.choice(["", *'{}[]:,"1 ']) + text[at + rng.choice([0, 1, len(text)]) :]
        try:
            decode_answer(text)
        except ValueError:
            refused += 1
        else:
            assert isinstance(json.loads(text, parse_int=str), dict), seed
    assert refused > 1000


@pytest.mark.parametrize("payload", [float("nan"), {1, 2}, b"bytes", "\ud800", busq.Raw("NaN"), busq.Raw("1}")])
def test_what_is_not_json_is_refused(payload: object) -> None:
    with pytest.raises(busq.Error) as raised:
        encode_payload(payload)
    assert raised.value.code == "invalid_payload"
