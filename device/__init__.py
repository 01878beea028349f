"""What ships to a lab: a slide in, a typed call out."""
