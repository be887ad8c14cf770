package convert

import (
	"fmt"
	"slices"
	"strings"
)

// notListed explains names that the agent's list of a kind, such as "channels", does not have.
func (a *agent) notListed(names []string, kind string) string {
	list := a.root.prefix + kind
	listed := a.values[list]
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, fmt.Sprintf("%.60q", name))
	}
	message := fmt.Sprintf("%s is not one of the agent's %s: ", quoted[0], kind)
	if len(names) > 1 {
		message = fmt.Sprintf("%s are not among the agent's %s: ", strings.Join(quoted, ", "), kind)
	}
	if listed == "" {
		message += list + " is not set"
	} else {
		message += fmt.Sprintf("%s has %.200q", list, listed)
	}
	switch {
	case strings.ContainsAny(listed+strings.Join(names, ""), ",;"):
		return message + "; put only spaces between names"
	case slices.ContainsFunc(names, func(name string) bool { return len(a.root.under(kind+"."+name+".")) > 0 }):
		return message + "; the file has its properties, so add it to that list"
	}
	return message + "; correct the name, or add it to that list and give it a type"
}
