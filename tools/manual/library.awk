# Turns faro.h into libfaro(3). The opening comment becomes the description, a "---- Title ----"
# comment a section, and any other comment in the margin the text above its declarations.

function literal(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return "\\&" text
}

# Opens a paragraph of "prose" or "code" unless one is open; "" closes it.
function paragraph(kind) {
    if (kind == open)
        return
    if (open == "code")
        print ".EE\n.RE"
    if (kind != "")
        print ".PP"
    if (kind == "code")
        print ".RS 2\n.EX"
    open = kind
}

function prose(text) {
    paragraph("prose")
    text = literal(text)
    while (sub(/`/, "\\fI", text))
        sub(/`/, "\\fR", text)
    print text
}

# The header is 100 columns wide, and a terminal has room for 70.
function code(text,    remark, cut) {
    paragraph("code")
    if (length(text) > 70 && match(text, / +\/\*.*\*\/$/) && RSTART > 1) {
        remark = substr(text, RSTART)
        sub(/^ +/, "    ", remark)
        text = substr(text, 1, RSTART - 1)
        code(remark)
    }
    sub(/^         +/, "        ", text)
    while (length(text) > 70) {
        for (cut = 71; cut > 9 && substr(text, cut, 1) != " "; cut--)
            continue
        if (text !~ /^ *\/?\*/ && match(substr(text, 1, 70), /.*,/))
            cut = RLENGTH + 1
        print literal(substr(text, 1, cut - 1))
        text = (text ~ /^ *\/?\*/ ? "     * " : "        ") substr(text, cut + 1)
    }
    print literal(text)
}

BEGIN {
    print ".TH LIBFARO 3 \"\" \"faro " version "\" \"Library Functions\"\n.nr HY 0\n.nh\n.ad l"
    print ".SH NAME\nlibfaro \\- sort, partition and join more records than fit in memory"
    print ".SH SYNOPSIS\n.B #include <faro.h>\n.PP"
    print "cc program.c $(pkg\\-config \\-\\-cflags \\-\\-libs faro)\n.SH DESCRIPTION"
}

/^\/\* ---- / {
    paragraph("")
    gsub(/^\/\* ---- | ---- \*\/$/, "")
    steps = index($0, ":")
    print ".SH " toupper(steps ? substr($0, 1, steps - 1) : $0)
    if (steps)
        prose("The order of calls" substr($0, steps) ".")
    next
}

/^\/\*/ { in_comment = 1 }

in_comment {
    in_comment = !sub(/ \*\/$/, "")
    sub(/^[\/ ]\* ?/, "")
    if (/^    /)
        code(substr($0, 5))
    else if (NF)
        prose($0)
    else
        paragraph("")
    next
}

/^#(if|endif|include|define FARO_(H|API))|^extern "C"|^}$/ { next }

NF { sub(/^FARO_API /, ""); code($0); next }

{ paragraph("") }

END {
    paragraph("")
    print ".SH SEE ALSO\n.BR faro (1)\n.PP\nA guide and example programs are in\n.IR @DOCDIR@ ."
}
