from datetime import timedelta
from decimal import Decimal

import pytest

from quittance import BadRequest, CommandState, Encoded, NotJson
from quittance.codec import decode, encode
from quittance.durations import milliseconds

CYCLE = []
CYCLE.append(CYCLE)


@pytest.mark.parametrize(
    "value", [float("nan"), float("inf"), Decimal("NaN"), {1: "one"}, {"a"}, b"bytes", "\ud800", [object()], CYCLE]
)
def test_what_json_cannot_carry_is_refused(value):
    with pytest.raises(NotJson):
        encode(value)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.1", 0.1),
        ("1.50", 1.5),
        ("1E3", 1000.0),
        ("0.12345678901234567890123", Decimal("0.12345678901234567890123")),
        ("1e400", Decimal("1e400")),
        ("1e-400", Decimal("1e-400")),
        ("1e99999999999999999999", Encoded("1e99999999999999999999")),
    ],
)
def test_a_number_is_a_float_only_where_that_loses_nothing(text, value):
    assert (decode(text), type(decode(text))) == (value, type(value))


def test_an_integer_has_no_limit():
    assert decode(encode(-(10**5000) - 1).text) + 10**5000 == -1


def test_a_duration_is_never_shortened():
    assert [milliseconds(span) for span in (0, 0.0001, 1.1, timedelta(minutes=1))] == [0, 1, 1100, 60_000]
    for span in (-1, float("nan"), float("inf")):
        with pytest.raises(BadRequest):
            milliseconds(span)


def test_a_state_from_a_newer_server_is_kept():
    assert CommandState("hibernating") == "hibernating"
