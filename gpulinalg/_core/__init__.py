"""The frame: operands, rules, rows, layouts, kernel records and plans. It knows no family."""
