"""`type: survival`: a risk of an event, such as a recurrence, against what happened during follow-up."""
