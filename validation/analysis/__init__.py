"""What kinds of study share in reaching a verdict. Pure: tables in, results out."""
