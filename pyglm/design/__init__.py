"""From a formula to the columns of a design: terms, contrasts and the rows used."""
