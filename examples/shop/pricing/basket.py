"""What a basket costs, in cents."""


def total(prices: list[int], percent_off: int = 0) -> int:
    return discounted(sum(prices), percent_off)


def discounted(cents: int, percent_off: int) -> int:
    return cents - percent_off
