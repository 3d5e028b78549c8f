"""What can be learnt of one model without training it: costs, signals, speed and faults."""
