package config

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// hint names the variable that an unknown one was probably meant to be, or is empty.
// It looks only among the variables of the component whose prefix the unknown one has.
func (r *Reader) hint(key string) string {
	key = strings.ToUpper(key)
	prefix := r.prefixOf(key) + "_"
	typed := strings.TrimPrefix(key, prefix)
	best, least := "", 0
	for known := range r.known {
		name, within := strings.CutPrefix(known, prefix)
		if !within {
			continue
		}
		d := levenshtein.ComputeDistance(typed, name)
		if isNear(typed, name, d) && (best == "" || d < least || d == least && known < best) {
			best, least = known, d
		}
	}
	if best == "" {
		return ""
	}
	return "; the nearest known variable is " + best
}

// prefixOf returns the longest prefix that was read and that a variable has. Where that is
// only Prefix, the slip may be in the component's part of the name, so every variable is within it.
func (r *Reader) prefixOf(key string) string {
	longest := Prefix
	for _, prefix := range r.prefixes {
		if len(prefix) > len(longest) && strings.HasPrefix(key+"_", prefix+"_") {
			longest = prefix
		}
	}
	return longest
}

// isNear accepts a slip of the fingers, words that are left out (PASSWORD for SASL_PASSWORD), and a longer ending (USERNAME for USER).
func isNear(typed, name string, distance int) bool {
	return distance <= min(2, len(typed)/2) || strings.Contains("_"+name+"_", "_"+typed+"_") || strings.HasPrefix(typed, name)
}
