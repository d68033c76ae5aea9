"""What an overcharge is worth."""

import pytest

from wirecheck.wire.price import Overcharge, Price


@pytest.mark.parametrize(
    ("price", "bill", "share"),
    [
        ("1,4", Overcharge(2000, 250, extra_input=1000), 1 / 3),
        ("1,4", Overcharge(1000, 500, extra_output=250), 1 / 3),
        ("1,4", Overcharge(1000, 0, lost_cache=1000), 0.9),
        ("1,4,0.5", Overcharge(1000, 0, cached=400, lost_cache=400), 0.25),
        ("1,4,1", Overcharge(1000, 0, lost_cache=1000), 0),
        ("0,0", Overcharge(1000, 500, extra_input=100), 0),
    ],
)
def test_an_overcharge_is_a_share_of_what_was_paid(price, bill, share):
    assert Price.parse(price).share_of(bill) == pytest.approx(share)


@pytest.mark.parametrize("text", ["1", "1,2,3,4", "0,15,1", "1,2,-1", "1,2,nan"])
def test_a_price_is_two_or_three_amounts(text):
    with pytest.raises(ValueError, match="prices of a million"):
        Price.parse(text)
