package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Only a word that starts like an identifier may go without quotes, so a bare address, path or id is an error.
var ysonToken = regexp.MustCompile(`^\s*("(?:[^"\\]|\\.)*"|[A-Za-z_][\w.-]*|%true|%false|-?\d[\d.e+-]*|[][{}=;#])`)

type ysonParser struct {
	rest string
	err  error
}

// parseYSON reads text YSON without attributes, and stores it in target as if it were JSON.
func parseYSON(text string, target any) error {
	p := ysonParser{rest: text}
	value := p.value(p.next())
	if strings.TrimSpace(p.rest) != "" {
		p.fail()
	}
	if p.err != nil {
		return p.err
	}
	return convert(value, target)
}

func convert(value, target any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, target)
}

func (p *ysonParser) fail() {
	if p.err == nil {
		p.err = fmt.Errorf("malformed YSON before %.40q", p.rest)
	}
}

func (p *ysonParser) next() string {
	match := ysonToken.FindStringSubmatch(p.rest)
	if match == nil {
		p.fail()
		return "#"
	}
	p.rest = p.rest[len(match[0]):]
	return match[1]
}

// items calls item with the first token of each, up to the token that ends them.
func (p *ysonParser) items(end string, item func(token string)) {
	for token := p.next(); p.err == nil && token != end; token = p.next() {
		item(token)
		if token = p.next(); token == end {
			return
		} else if token != ";" {
			p.fail()
		}
	}
}

func (p *ysonParser) value(token string) any {
	switch first := token[0]; {
	case first == '{':
		fields := map[string]any{}
		p.items("}", func(token string) {
			key, isText := p.value(token).(string)
			if _, repeated := fields[key]; !isText || repeated || p.next() != "=" {
				p.fail()
			}
			fields[key] = p.value(p.next())
		})
		return fields
	case first == '[':
		list := []any{}
		p.items("]", func(token string) { list = append(list, p.value(token)) })
		return list
	case first == '"':
		text, err := strconv.Unquote(token)
		if err != nil {
			p.fail()
		}
		return text
	case first == '%':
		return token == "%true"
	case first == '-' || '0' <= first && first <= '9':
		return json.Number(token)
	case strings.Contains("]}=;", token):
		p.fail()
	case first != '#':
		return token
	}
	return nil
}
