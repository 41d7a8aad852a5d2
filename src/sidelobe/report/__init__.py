"""Plots, the HTML report and the folder that holds them."""
