"""From goals to the smallest change of the queues, or the fewest nodes, that meets them."""
