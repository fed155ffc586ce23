"""Splits JSON arrays, and indented or run-together JSON."""

import re
import sys
from collections.abc import Iterator

from cdc_assets.contract.export_rules import Limits
from cdc_assets.replay.reading.files.lines import WHITE_SPACE, vetted
from cdc_assets.replay.reading.files.spool import Text, release_pages
from cdc_assets.replay.reading.files.stretch import BLOCK_SIZE, Stretch, digest_of

_STRING = rb'"(?:[^"\\\n]++|\\.?)*+"?'
_UP_TO_A_BRACE = re.compile(rb'(?:[^{}"]++|' + _STRING + rb")*+([{}])")
_BETWEEN_RECORDS = re.compile(rb"[ \t\r\n,\[\]]++")
_OTHER_RECORD = re.compile(rb"null|" + _STRING + rb"|[^\n]++")


def split_stream(text: Text, limits: Limits) -> Iterator[Stretch]:
    records: list[bytes] = []
    at = given_out = open_arrays = 0
    shows_a_cut = False
    while at < len(text):
        if between := _BETWEEN_RECORDS.match(text, at):
            open_arrays += between[0].count(b"[") - between[0].count(b"]")
            at, shows_a_cut = between.end(), False
            continue
        record = text[at : _end_of_record(text, at, at + limits.record_size + 1)]
        records.append(record)
        at += len(record)
        shows_a_cut = len(record) > limits.record_size or not record.endswith((b"}", b"null"))
        if len(record) > limits.record_size:
            break
        if at - given_out >= BLOCK_SIZE:
            yield vetted(records, limits)
            records, given_out = [], at
            release_pages(text)
    last = vetted(records, limits)
    if open_arrays > 0 and not shows_a_cut:
        last.refused.append(digest_of(b""))
    yield last


def _end_of_record(text: Text, start: int, stop: int) -> int:
    other = None if text[start] == ord("{") else _OTHER_RECORD.match(text, start, stop)
    return other.end() if other else end_of_object(text, start, stop)


def end_of_object(text: Text, start: int, stop: int = sys.maxsize) -> int:
    depth, at = 1, start + 1
    while brace := _UP_TO_A_BRACE.match(text, at, stop):
        at = brace.end()
        if brace[1] == b"}":
            depth -= 1
            if not depth:
                return at
        elif brace[0][:-1].rstrip(WHITE_SPACE).endswith((b":", b",", b"[")):
            depth += 1
        else:
            return at - 1
    return min(stop, len(text))
