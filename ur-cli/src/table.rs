//! The one look of the command's tables.

use std::io::{self, Write};

use comfy_table::{Table, presets};

/// Prints aligned columns with no borders, a line per row, so that `grep` and `awk` work on them.
pub fn print(out: &mut impl Write, rows: impl IntoIterator<Item = Vec<String>>) -> io::Result<()> {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(rows);
    for column in table.column_iter_mut() {
        column.set_padding((0, 2));
    }
    writeln!(out, "{}", table.trim_fmt())
}
