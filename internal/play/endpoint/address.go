package endpoint

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"unicode"
)

// Is reports whether a model's name is that of an endpoint: URL#NAME, or a URL alone.
func Is(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, "http://") || strings.HasPrefix(name, "https://")
}

// An address is an API's base URL, and the name of a model there.
type address struct {
	base  *url.URL
	model string
}

const example = "write it as URL#NAME, such as https://api.openai.com/v1#gpt-4o-mini"

var onlyVersion = regexp.MustCompile(`^(api-version=[\w.-]+)?$`) // which Azure asks for

// parseAddress never repeats the text in an error, since that may hold a key.
func parseAddress(text string) (a address, err error) {
	location, model, _ := strings.Cut(text, "#")
	if a.base, err = url.Parse(location); err != nil || !Is(text) || a.base.Hostname() == "" {
		return a, errors.New("that is not an endpoint; " + example)
	}
	if a.base.User != nil || !onlyVersion.MatchString(a.base.RawQuery) {
		return a, fmt.Errorf("an endpoint's URL is recorded with the results, so it may hold no password, and no query but api-version; "+
			"put the key in %s", a.keyVariable())
	}
	a.model, a.base.Path, a.base.RawPath = model, strings.TrimRight(a.base.Path, "/"), ""
	for _, route := range []string{chatRoute, embeddingsRoute} {
		a.base.Path = strings.TrimSuffix(a.base.Path, route)
	}
	return a, nil
}

func (a address) String() string { return strings.TrimSuffix(a.base.String()+"#"+a.model, "#") }

// keyVariable names the variable that holds the key for this host and port, and for no other: a command may use three endpoints,
// and a shell keeps its variables from one command to the next. A dash is two underscores, so that a-b.com is not a.b.com.
// Port 443 is left out under https alone, so that a mistyped http:// sends no key in the clear.
func (a address) keyVariable() string {
	host, port := a.base.Hostname(), a.base.Port()
	if a.base.Scheme != "https" || port != "" && port != "443" {
		host += "." + cmp.Or(port, "80")
	}
	return "HEED_API_KEY_" + strings.ToUpper(strings.NewReplacer(".", "_", ":", "_", "-", "__").Replace(host))
}

// key returns the endpoint's key, or "". OPENAI_API_KEY goes where OpenAI's own clients would send it.
func (a address) key() (key, variable string, err error) {
	variable = a.keyVariable()
	openAI, err := url.Parse(cmp.Or(os.Getenv("OPENAI_BASE_URL"), "https://api.openai.com/v1"))
	if err == nil && os.Getenv(variable) == "" && openAI.Scheme == a.base.Scheme && (address{base: openAI}).keyVariable() == variable {
		variable = "OPENAI_API_KEY"
	}
	if key = strings.TrimSpace(os.Getenv(variable)); strings.ContainsFunc(key, unicode.IsControl) {
		return "", variable, fmt.Errorf("%s holds a line break or another control character, and so is no key", variable)
	}
	return key, variable, nil
}
