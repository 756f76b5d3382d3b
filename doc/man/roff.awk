# doc/man/roff.awk - what the two makers of manual pages share.

function replace(text, old, new,    done, at) {
	for (done = ""; (at = index(text, old)); text = substr(text, at + length(old)))
		done = done substr(text, 1, at - 1) new
	return done text
}

# Text that roff prints as it is, so that a command can be copied from the page.
function literal(text) {
	text = replace(replace(text, "\\", "\\e"), "-", "\\-")
	text = replace(replace(text, "'", "\\(aq"), "`", "\\(ga")
	text = replace(replace(text, "~", "\\(ti"), "^", "\\(ha")
	return text ~ /^\./ ? "\\&" text : text
}

function title(name, section, purpose) {
	print ".\\\" Made by make: do not edit."
	print ".TH " toupper(name) " " section " \"\" \"flightrec " version "\""
	print ".nr HY 0\n.nh\n.ad l\n.SH NAME\n" literal(name) " \\- " purpose
}

function see_also(pages) {
	print ".SH SEE ALSO\n" pages "\n.PP\nThe full manual is in\n.IR " literal(manual) " ."
}
