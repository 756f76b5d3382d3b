# doc/man/settings.awk - makes flightrec-settings(7) from doc/settings.md, whose table of keys a
# test holds against the code. It knows only the Markdown that this page uses.

function inline(text,    parts, count, i, done, label) {
	while (match(text, /\[[^]]*\]\([^)]*\)/)) {
		label = substr(text, RSTART + 1, index(substr(text, RSTART), "](") - 2)
		text = substr(text, 1, RSTART - 1) label substr(text, RSTART + RLENGTH)
	}
	sub(/^ +/, "", text)
	count = split(text, parts, "`")
	for (i = 1; i <= count; i++) {
		bold = i > 1 ? !bold : bold
		done = done (i == 1 ? "" : bold ? "\\fB" : "\\fR") literal(parts[i])
	}
	return done
}

NR == 1 {
	title("flightrec-settings", 7, "the settings of a flight recording")
	print ".SH DESCRIPTION"
	next
}
/^```/ { print (verbatim = !verbatim) ? ".PP\n.RS 4\n.EX" : ".EE\n.RE"; next }
verbatim { print literal($0); next }
/^$/ { open = in_table = 0; next }
sub(/^## /, "") { print ".SH " toupper(literal($0)); next }
sub(/^### /, "") { print ".SS " literal($0); next }

# A row of a table has a term, a value that stands beside it, and remarks.
/^\|/ {
	if (++in_table == 1)
		split($0, heads, / *\| */)
	if (in_table <= 2)
		next
	cell_count = split($0, cells, / *\| */)
	print ".TP\n" inline(cells[2]) " (" tolower(heads[3]) ": " inline(cells[3]) ")"
	for (c = 4; c < cell_count; c++)
		print inline(cells[c])
	next
}
match($0, /^([0-9]+\.|-) /) {
	print ".IP " (/^-/ ? "\\(bu" : $1) " 4"
	$0 = substr($0, RLENGTH + 1)
	open = 1
}
{ print (open++ ? "" : ".PP\n") inline($0) }

END { see_also(".BR recctl (1),\n.BR frec_start (3),\n.BR flightrec (7)") }
