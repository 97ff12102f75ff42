"""Files and frames in; a schema, learned once and replayed, encodes them as blocks."""
