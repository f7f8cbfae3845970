"""Drives the button and the LED, or stands in for them."""
