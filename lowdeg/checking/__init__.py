"""Users' inequalities about any model, and ledgers of claims."""
