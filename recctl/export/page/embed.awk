# Turns page.html into a C string, with the files that it links put in place of the links.
function emit(line) {
	gsub(/[\\"?]/, "\\\\&", line)
	print "\"" line "\\n\""
}

function include(tag, name,    line, result) {
	emit("<" tag ">")
	while ((result = getline line < (dir "/" name)) > 0)
		emit(line)
	if (result < 0) {
		print "cannot read " dir "/" name > "/dev/stderr"
		exit 1
	}
	emit("</" tag ">")
}

BEGIN { FS = "\""; print "const char page_source[] =" }
/^<link rel="stylesheet"/ { include("style", $4); next }
/^<script src=/ { include("script", $2); next }
{ emit($0) }
END { print ";" }
