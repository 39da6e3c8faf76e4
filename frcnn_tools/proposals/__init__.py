"""Proposals for datasets: generating, storing, joining and measuring them."""
