import unittest

from pricing.basket import total


class BasketTest(unittest.TestCase):
    def test_prices_add_up(self):
        self.assertEqual(total([250, 1000]), 1250)

    def test_a_discount_is_a_share_of_the_sum(self):
        self.assertEqual(total([250, 1000], percent_off=20), 1000)
