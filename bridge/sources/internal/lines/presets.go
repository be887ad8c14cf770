package lines

import (
	"bytes"
	"fmt"
	"strings"
)

// Presets is a set of languages whose stack traces are joined. A preset knows the lines that continue an event, so
// any other line is an event of its own.
type Presets uint8

// The presets.
const (
	Java Presets = 1 << iota
	Python
	Go
)

var presetNames = map[string]Presets{"java": Java, "python": Python, "go": Go}

// Decode implements envconfig.Decoder.
func (p *Presets) Decode(text string) error {
	*p = 0
	for name := range strings.SplitSeq(text, ",") {
		name = strings.TrimSpace(name)
		preset, known := presetNames[strings.ToLower(name)]
		if !known && name != "" {
			return fmt.Errorf("%q is not a preset; give java, python or go, or several between commas", name)
		}
		*p |= preset
	}
	return nil
}

// Trace is where in a stack trace an event's last line is. It depends on that event's lines alone.
type Trace uint8

const (
	noTrace      Trace = iota // an ordinary line, such as a logger's
	emptyLine                 // an event that is one empty line, which nothing joins
	inJava                    // after an exception's line
	pythonFrames              // the error's line is still to come
	pythonEnd                 // after the error's line, or in a trace that has none
	pythonChain               // after the sentence between two chained exceptions
	inGo                      // after a panic's line or a goroutine's
)

// Begin returns the Trace of an event's first line.
func (p Presets) Begin(line []byte) Trace {
	switch {
	case len(line) == 0:
		return emptyLine
	case isOrdinary(line):
		return noTrace
	case p&Java != 0 && hasPrefix(line, `Exception in thread "`):
		return inJava
	case p&Go != 0 && beginsGoCrash(line):
		return inGo
	}
	trace, _ := p.Continue(noTrace, line)
	return trace
}

// Continue reports whether a line continues an event, and if so returns the event's new Trace.
func (p Presets) Continue(trace Trace, line []byte) (Trace, bool) {
	if trace == emptyLine || trace == noTrace && isOrdinary(line) {
		return noTrace, false
	}
	if p&Python != 0 {
		if next := continuePython(trace, line); next != noTrace {
			return next, true
		}
	}
	if p&Java != 0 && continuesJava(trace, line) {
		return inJava, true
	}
	if p&Go != 0 && continuesGo(trace, line) {
		return inGo, true
	}
	return noTrace, false
}

// isOrdinary is a quick test for most loggers' lines. A trace begins only with a letter or an indent.
func isOrdinary(line []byte) bool { return len(line) > 0 && !isLetter(line[0]) && !isIndented(line) }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' }

func hasPrefix(line []byte, prefix string) bool {
	return len(line) >= len(prefix) && string(line[:len(prefix)]) == prefix
}

func hasSuffix(line []byte, suffix string) bool {
	return len(line) >= len(suffix) && string(line[len(line)-len(suffix):]) == suffix
}

func isIndented(line []byte) bool { return len(line) > 0 && (line[0] == ' ' || line[0] == '\t') }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// hasNumberAfter reports whether line begins with prefix and a digit.
func hasNumberAfter(line []byte, prefix string) bool {
	return len(line) > len(prefix) && hasPrefix(line, prefix) && isDigit(line[len(prefix)])
}

func continuesJava(trace Trace, line []byte) bool {
	if !isIndented(line) {
		// After a trace, an exception's line begins the next one.
		return hasPrefix(line, "Caused by: ") || trace == noTrace && namesException(line)
	}
	text := bytes.TrimLeft(line, " \t")
	return trace == inJava || hasPrefix(text, "at ") && bytes.IndexByte(text, '(') > 0 ||
		hasPrefix(text, "Caused by: ") || hasPrefix(text, "Suppressed: ") || hasNumberAfter(text, "... ")
}

// namesException reports whether a line is like "java.io.IOException" or "java.io.IOException: no room".
func namesException(line []byte) bool {
	if len(line) == 0 || line[0] < 'a' || line[0] > 'z' {
		return false
	}
	name := line
	for i, c := range line {
		if c == ':' {
			name = line[:i]
			break
		}
		if !isLetter(c) && !isDigit(c) && c != '.' && c != '_' && c != '$' {
			return false
		}
	}
	class := name[bytes.LastIndexByte(name, '.')+1:]
	return len(class) < len(name) && (bytes.Contains(class, []byte("Exception")) || hasSuffix(class, "Error") || hasSuffix(class, "Throwable"))
}

// continuePython returns noTrace for a line that does not continue the event.
func continuePython(trace Trace, line []byte) Trace {
	inTrace := trace == pythonFrames || trace == pythonEnd || trace == pythonChain
	mayBegin := trace == noTrace || trace == pythonChain
	switch {
	case string(line) == "Traceback (most recent call last):":
		if mayBegin {
			return pythonFrames
		}
	case string(line) == "  + Exception Group Traceback (most recent call last):": // its error's line is indented too
		if mayBegin {
			return pythonEnd
		}
	case string(line) == "During handling of the above exception, another exception occurred:",
		string(line) == "The above exception was the direct cause of the following exception:":
		return pythonChain
	case string(line) == "Stack (most recent call last):": // from a logger's stack_info
		return pythonEnd
	case inTrace && (len(line) == 0 || isIndented(line)):
		return trace
	case trace == pythonFrames:
		return pythonEnd
	case trace == noTrace && hasPrefix(line, `  File "`): // a syntax error has no Traceback line
		return pythonFrames
	}
	return noTrace
}

func beginsGoCrash(line []byte) bool {
	return hasPrefix(line, "panic: ") || hasPrefix(line, "fatal error: ") ||
		hasPrefix(line, "SIGQUIT: ") || hasPrefix(line, "SIGABRT: ") || hasPrefix(line, "SIGSEGV: ")
}

func continuesGo(trace Trace, line []byte) bool {
	switch {
	case hasNumberAfter(line, "goroutine ") && hasSuffix(line, "]:"):
		return true
	case hasPrefix(line, "\t") && bytes.Contains(line, []byte(".go:")): // so that a trace goes on after MaxLines
		return true
	case trace != inGo:
		return false
	}
	return len(line) == 0 || line[0] == '\t' || isGoCall(line) || isRegister(line) || hasPrefix(line, "created by ") ||
		hasPrefix(line, "[signal ") || hasPrefix(line, "PC=0x") || string(line) == "runtime stack:" || hasSuffix(line, " frames elided...")
}

// isGoCall reports whether a line is like "main.(*T).run(0x1, {0x2, 0x3})".
func isGoCall(line []byte) bool {
	name, _, found := bytes.Cut(line, []byte("("))
	return found && hasSuffix(line, ")") && bytes.IndexByte(name, ' ') < 0 && (bytes.IndexByte(name, '.') > 0 || string(name) == "panic")
}

// isRegister reports whether a line is like "rax    0xca", which a crash by a signal ends in.
func isRegister(line []byte) bool {
	name, value, _ := bytes.Cut(line, []byte(" "))
	value = bytes.TrimLeft(value, " ")
	return len(name) <= len("rflags") && hasPrefix(value, "0x") && bytes.IndexByte(value, ' ') < 0
}
