"""The actors that play games and learn from them."""
