"""From a grey image to the channels that are correlated: arrays in, arrays out."""
