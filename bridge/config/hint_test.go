package config

import "testing"

type loginSettings struct {
	User     string `env:"SASL_USER"`
	Password Secret `env:"SASL_PASSWORD"`
}

func (*loginSettings) Validate(*Scope) {}

func TestAHintStaysWithinItsComponentAndIsNear(t *testing.T) {
	for typed, meant := range map[string]string{
		"SINK_A_PAHT":         "SINK_A_PATH",
		"SINK_A_TOPIC":        "SINK_A_TOPICS",
		"SINK_AB_TEXTS":       "SINK_AB_TEXT",
		"KAFKA_sasl_user":     "KAFKA_SASL_USER",
		"KAFKA_PASSWORD":      "KAFKA_SASL_PASSWORD",
		"KAFKA_SASL_USERNAME": "KAFKA_SASL_USER",
		"KAFAK_SASL_USER":     "KAFKA_SASL_USER",
		"SASL_USER":           "KAFKA_SASL_USER",
		"SINKS_A_PATH":        "SINK_A_PATH",
		"SINK_AB_PATH":        "",
		"SINK_A_TEXT":         "",
		"SINK_A_COLOUR":       "",
		"KAFKA_PATH":          "",
		"KAFKA":               "",
		"FOO":                 "",
	} {
		r := Environment{"SLUICE_SINK_A_PATH": "/logs", "SLUICE_" + typed: "x"}.NewReader()
		r.Read("SLUICE_KAFKA", &loginSettings{})
		r.Read("SLUICE_SINK_A", &sample{})
		r.Read("SLUICE_SINK_AB", &verbatimSettings{})
		want := Problem{"SLUICE_" + typed, "is unknown"}
		if meant != "" {
			want.Message += "; the nearest known variable is SLUICE_" + meant
		}
		if _, err := r.Finish(); len(r.problems) != 1 || r.problems[0] != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
