package hub

// This file reads the environment variables that configure Hugging Face's own clients, with
// their precedence, so that heed and they agree on the cache, the server and the token.

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Settings is what the environment says about the hub.
type Settings struct {
	Cache       string   // the folder that holds models--*
	Endpoint    *url.URL // show it with [Settings.Server]: it may hold credentials
	Offline     bool
	Token       string // never to be shown
	TokenSource string // "HF_TOKEN" or a file's path; empty without a token

	tokenWithheld               bool          // the user wants none sent
	expired                     bool          // the token is that of a login that has run out
	askTimeout, downloadTimeout time.Duration // 0 leaves it to heed
}

// ReadSettings returns the current settings.
func ReadSettings() (Settings, error) {
	home := cmp.Or(folder("HF_HOME"), join(cmp.Or(folder("XDG_CACHE_HOME"), expand("~/.cache")), "huggingface"))
	s := Settings{
		Cache:   cmp.Or(folder("HF_HUB_CACHE"), folder("HUGGINGFACE_HUB_CACHE"), join(home, "hub")),
		Offline: isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))),
	}
	if s.Cache == "" {
		return Settings{}, errors.New("no folder for the Hugging Face cache, since HOME is not set: set HF_HOME")
	}
	var err error
	s.Endpoint, err = url.Parse(cmp.Or(strings.TrimSpace(os.Getenv("HF_ENDPOINT")), "https://huggingface.co"))
	if err != nil || s.Endpoint.Host == "" || s.Endpoint.Scheme != "http" && s.Endpoint.Scheme != "https" {
		return Settings{}, errors.New("HF_ENDPOINT must be an address that starts with https:// or http://")
	}
	// An @ after the host means that part of the credentials has been taken for the host.
	if strings.Contains(s.Endpoint.Path+s.Endpoint.RawQuery+s.Endpoint.Fragment, "@") {
		return Settings{}, errors.New("HF_ENDPOINT has a /, ? or # in its credentials: percent-encode it, or use HF_TOKEN")
	}
	if s.askTimeout, err = timeout("HF_HUB_ETAG_TIMEOUT"); err != nil {
		return Settings{}, err
	}
	if s.downloadTimeout, err = timeout("HF_HUB_DOWNLOAD_TIMEOUT"); err != nil {
		return Settings{}, err
	}
	if s.tokenWithheld = isTrue(os.Getenv(noTokenEnv)); s.tokenWithheld {
		return s, nil
	}
	file := cmp.Or(folder("HF_TOKEN_PATH"), join(home, "token"))
	s.Token, s.TokenSource = token(file)
	s.expired = s.Token != "" && file != "" && hasExpired(s.Token, file)
	if strings.ContainsFunc(s.Token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return Settings{}, fmt.Errorf("the token in %s has spaces or other characters that no token has: set it again", s.TokenSource)
	}
	return s, nil
}

// Server returns the endpoint without any credentials.
func (s Settings) Server() string {
	public := *s.Endpoint
	public.User, public.RawQuery = nil, ""
	return strings.TrimSuffix(public.String(), "/")
}

// timeout reads a number of seconds from the environment. It is 0 if none is set.
func timeout(name string) (time.Duration, error) {
	seconds, err := strconv.ParseUint(cmp.Or(strings.TrimSpace(os.Getenv(name)), "0"), 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%s must be a whole number of seconds", name)
	}
	return time.Duration(seconds) * time.Second, nil
}

// folder reads a path from the environment. Job scripts and Dockerfiles often leave ~ and $USER in.
func folder(name string) string {
	return expand(os.Expand(os.Getenv(name), func(variable string) string {
		return cmp.Or(os.Getenv(variable), "$"+variable)
	}))
}

// expand replaces a leading ~, and returns "" if there is no home to replace it with.
func expand(path string) string {
	if path != "~" && !strings.HasPrefix(path, "~/") {
		return path
	}
	home, _ := os.UserHomeDir()
	return join(home, path[1:])
}

// join keeps an unknown folder unknown, rather than making a path relative to the working folder.
func join(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}
