package convert

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// pattern returns a Java regular expression in Go's syntax, or "" where there is no equal.
func (c *component) pattern(key string) string {
	pattern, err := goPattern(c.text(key))
	if err != nil {
		c.note(blocked, err.Error(), key)
	}
	return pattern
}

var (
	patternToken = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\[pP]\{[^}]*\}|\\u[0-9a-fA-F]{4}|\\0[0-3]?[0-7]{1,2}|\\x\{\w+\}|\\.|\[\^?\]?|&&|.`)
	// javaOnly is what has no equal, outside a class of characters.
	javaOnly   = regexp.MustCompile(`^(?:(\(\?<?[=!])|(\(\?>|[*+?}]\+)|(\\[1-9k])|(\(\?[a-z]*U))`)
	posixClass = regexp.MustCompile(`^(?:Lower|Upper|ASCII|Alpha|Digit|Alnum|Punct|Graph|Print|Blank|Cntrl|XDigit|Space)$`)
)

// goPattern translates what the two dialects write differently, and refuses
// what Go lacks or would read in another sense.
func goPattern(java string) (string, error) {
	var out strings.Builder
	inClass := false
	for _, at := range patternToken.FindAllStringIndex(java, -1) {
		token := java[at[0]:at[1]]
		if m := javaOnly.FindStringSubmatch(java[at[0]:min(at[0]+12, len(java))]); m != nil && !inClass {
			return "", noEqual(m)
		}
		switch {
		case inClass && (token[0] == '[' || token == "&&"):
			return "", errors.New(`the pattern's && or class inside a class has no equal in Go; list the characters, and write a bracket as \[`)
		case token[0] == '[':
			inClass = true
		case token == "]":
			inClass = false
		case token[0] == '\\' && len(token) > 1:
			token = goEscape(token, inClass)
		}
		out.WriteString(token)
	}
	pattern := strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(out.String())
	if _, err := regexp.Compile(pattern); err != nil {
		return "", fmt.Errorf("the pattern has no equal in Go, or is wrong (a properties file needs each backslash twice): %w", err)
	}
	return pattern, nil
}

func noEqual(m []string) error {
	switch {
	case m[1] != "":
		return fmt.Errorf("the pattern's look-around %s has no equal in Go; match that text too, or in a filter turn EXCLUDE round", m[0])
	case m[2] != "":
		return fmt.Errorf("the pattern's possessive or atomic %s has no equal in Go, which never backtracks; use the plain form", m[0])
	case m[3] != "":
		return fmt.Errorf("the pattern's back-reference %s has no equal in Go; write out the cases with |", m[0])
	}
	return errors.New(`the pattern's flag U has no equal in Go; use classes such as \pL`)
}

func goEscape(token string, inClass bool) string {
	class := func(members string, negated bool) string {
		switch {
		case inClass && negated:
			return token // which Go refuses
		case inClass:
			return members
		case negated:
			return "[^" + members + "]"
		}
		return "[" + members + "]"
	}
	switch letter := token[1]; {
	case letter == 'u' && len(token) > 2:
		return `\x{` + token[2:] + "}"
	case letter == '0' && len(token) > 2:
		n, _ := strconv.ParseUint(token[2:], 8, 16) // the token has only such digits
		return fmt.Sprintf(`\x{%x}`, n)
	case letter == 'e':
		return `\x1b`
	case letter == 'h' || letter == 'H':
		return class(`\t\p{Zs}\x{180e}`, letter == 'H')
	case letter == 'v' || letter == 'V':
		return class(`\n-\r\x{85}\x{2028}\x{2029}`, letter == 'V')
	case letter == 'R' && !inClass:
		return `(?:\r\n|[\n-\r\x{85}\x{2028}\x{2029}])`
	case (letter == 'p' || letter == 'P') && len(token) > 2:
		name := token[len(`\p{`) : len(token)-1]
		if !posixClass.MatchString(name) {
			return token[:3] + strings.TrimPrefix(name, "Is") + "}"
		}
		return class("[:"+map[byte]string{'P': "^"}[letter]+strings.ToLower(name)+":]", false)
	case letter > unicode.MaxASCII:
		return token[1:]
	}
	return token
}

func groupsIn(pattern string) int {
	re, err := regexp.Compile(pattern)
	if err != nil {
		return 0
	}
	return re.NumSubexp()
}

var replacementToken = regexp.MustCompile(`(?s)\\.|\$\d+|\$\{\w+\}|\$`)

// replacement translates the second argument of Java's replaceAll.
func replacement(java string, groups int) string {
	return replacementToken.ReplaceAllStringFunc(java, func(token string) string {
		switch {
		case token == `\$` || token == "$":
			return "$$"
		case token[0] == '\\':
			return token[1:]
		case token[1] == '{':
			return token
		}
		// Java takes as many digits as name a group.
		end := len("$1")
		for ; end < len(token); end++ {
			if n, err := strconv.Atoi(token[1 : end+1]); err != nil || n > groups {
				break
			}
		}
		return "${" + token[1:end] + "}" + token[end:]
	})
}

var jodaToken = regexp.MustCompile(`'[^']*'|y+|Y+|M+|d+|D+|E+|H+|h+|m+|s+[.,]S+|s+|Z+|z+|[A-Za-z]|[^'A-Za-z]+|'`)

// strftime translates a Joda date pattern into a timestamp interceptor's LAYOUT.
func strftime(joda string) (string, error) {
	fields := map[string]string{
		"yyyy": "%Y", "YYYY": "%Y", "yy": "%y", "YY": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%-m", "dd": "%d", "d": "%d", "DDD": "%j",
		"EEEE": "%A", "EEE": "%a", "E": "%a", "HH": "%H", "H": "%H", "hh": "%I", "h": "%-I", "a": "%p", "mm": "%M", "ss": "%S", "Z": "%z", "ZZ": "%z", "''": "'",
		"ZZZ": "%Z", "z": "%Z", "zz": "%Z", "zzz": "%Z",
	}
	var layout strings.Builder
	for _, token := range jodaToken.FindAllString(joda, -1) {
		switch field, known := fields[token]; {
		case known:
			layout.WriteString(field)
		case strings.HasPrefix(token, "ss") && strings.HasSuffix(token, "S"):
			layout.WriteString("%S.%f")
		case token[0] <= unicode.MaxASCII && unicode.IsLetter(rune(token[0])):
			return "", fmt.Errorf("a LAYOUT has no equal of the date field %.20s; leave it outside the pattern's group", token)
		default:
			layout.WriteString(strings.ReplaceAll(strings.Trim(token, "'"), "%", "%%"))
		}
	}
	return layout.String(), nil
}
