# doc/man/recctl.awk - makes recctl(1) from the help of the program that -v recctl=PATH names.
# A paragraph that several commands have is printed once, after them.

# Keeps the paragraphs of one help text, and returns their number.
function read_help(command,    call, text, count) {
	call = recctl " help " command
	while ((call | getline text) > 0)
		uses[paragraphs[command, ++count] = text]++
	if (close(call) || !count)
		exit 1
	return count
}

function is_shared(text) {
	return uses[text] > 1 && text !~ /^(Options|Examples):/
}

function row(term, meaning) {
	gsub(/^ +| +$/, "", term)
	sub(/^ +/, "", meaning)
	print ".TP\n\\fB" literal(term) "\\fR\n" literal(meaning)
}

function paragraph(text,    lines, count, i, line, last) {
	count = split(text, lines, "\n")
	for (i = 1; i <= count; i++) {
		line = lines[i]
		if (line !~ /^ /) {
			print (last == "prose" ? "" : ".PP\n") literal(line)
			last = "prose"
			continue
		}
		if (lines[1] == "Examples:") {
			print (i == 2 ? ".EX\n" : "") literal(line) (i == count ? "\n.EE" : "")
		} else if (match(line, /^ +(-., )?--[^ ]+( [A-Z][^ ]*)? /) ||
			   match(line, /^  [^ ]+( [^ ]+)*  /)) {
			row(substr(line, 1, RLENGTH), substr(line, RLENGTH + 1))
		} else if (sub(/^   +/, "", line)) {
			print literal(line)
		} else {
			print ".TP\n\\fB" literal(substr(line, 3)) "\\fR"
		}
		last = "indented"
	}
}

function describe(command,    i, text) {
	print ".SS " literal(substr(paragraphs[command, 1], length("Usage: ") + 1))
	for (i = 2; i <= counts[command]; i++) {
		text = paragraphs[command, i]
		if (!is_shared(text))
			paragraph(text)
		else if (!seen[text]++)
			shared[++shared_count] = text
	}
}

BEGIN {
	RS = ""
	title("recctl", 1, "control and read flight recordings")
	print ".SH SYNOPSIS\n.B recctl\n.IR COMMAND \" [\" ARGUMENT ]...\n.SH DESCRIPTION"
	count = read_help("")
	for (p = 2; p <= count; p++) {
		paragraph(paragraphs["", p])
		if (paragraphs["", p] ~ /^Commands:/)
			last = split(paragraphs["", p], commands, "\n")
	}
	for (c = 2; c <= last; c++) {
		split(commands[c], words, " ")
		counts[commands[c] = words[1]] = read_help(words[1])
	}
	print ".SH COMMANDS"
	for (c = 2; c <= last; c++)
		describe(commands[c])
	print ".SH COMMON ARGUMENTS"
	for (p = 1; p <= shared_count; p++)
		paragraph(shared[p])
	see_also(".BR flightrec (7),\n.BR flightrec\\-settings (7)")
}
