"""Seeded damage to records and to the bytes of files."""

import copy

import msgspec
from msgspec import Raw

from cdc_assets_tests.replay_reading.values import VALUES

parse = msgspec.json.Decoder(float_hook=Raw).decode
encode = msgspec.json.encode

_ODD = [None, True, 0, -1, 1, "", "x", "0", "007", " 1", [], {}, [None], Raw("1.0"), 10**40, "a\nb"]
_BYTES = [
    b"\n",
    b"\r",
    b"\r\n",
    b'"',
    b"\\",
    b"{",
    b"}",
    b"[",
    b"]",
    b",",
    b";",
    b"\x00",
    b"\xff",
    b"\xef\xbb\xbf",
    b" ",
]


def _places(value):
    """Every container inside the value, with each of its names or indexes."""
    steps = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for step in steps:
        yield value, step
        yield from _places(value[step])


def mutated(record, random, words=()):
    """A copy with one member lost, replaced, respelled or renamed. `words` are values that mean something there."""
    record = copy.deepcopy(record)
    part = record["payload"] if "schema" in record and record.get("payload") and random.random() < 0.7 else record
    holder, step = random.choice(list(_places(part)))
    old, way = holder[step], random.randrange(8)
    if way == 0:
        del holder[step]
    elif way == 1 and isinstance(step, str):
        holder[random.choice([f"{step}_2", f"__{step}", "payload", "value"])] = holder.pop(step)
    elif way == 2 and isinstance(old, int | str):
        text = str(old)
        cut = random.randint(0, len(text))
        holder[step] = random.choice([text, text.upper(), text[:cut], f"{text[:cut]}0{text[cut:]}", f" {text}"])
    elif way in (3, 4) and words:
        holder[step] = random.choice(words)
    else:
        holder[step] = copy.deepcopy(random.choice(VALUES if way == 5 else _ODD))
    return record


def with_mutations(records, random, share=0.25, words=()):
    """Some records are changed, and some come a second time, changed."""
    for record in records:
        if not record or random.random() > share:
            yield record
        else:
            yield from [record][: random.randrange(2)]
            yield mutated(record, random, words)


def damaged(data, random):
    at = random.randint(0, len(data))
    way = random.randrange(5)
    if way == 0:
        return data[:at]
    if way == 1:
        return data + random.choice([b"\0\0", b"junk", data])
    if way == 2 and at < len(data):
        return data[:at] + bytes([data[at] ^ 1 << random.randrange(8)]) + data[at + 1 :]
    return data[:at] + random.choice(_BYTES) * (way == 3) + data[at + random.choice([0, 1, 1, 9]) :]
