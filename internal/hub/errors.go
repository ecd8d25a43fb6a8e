package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"

	"github.com/heed/heed/internal/hub/download"
)

// A notExistError matches fs.ErrNotExist without adding its words to the message.
type notExistError string

func (e notExistError) Error() string        { return string(e) }
func (e notExistError) Is(target error) bool { return target == fs.ErrNotExist }

func notExist(format string, args ...any) error { return notExistError(fmt.Sprintf(format, args...)) }

// refusal returns the status and the header of the answer that err reports, if it reports one.
func refusal(err error) (status int, header http.Header) {
	if e, ok := errors.AsType[*download.StatusError](err); ok {
		return e.Code, e.Header
	}
	return 0, nil
}

// reasonHeader has the hub's own name for why it refuses. Mirrors omit it.
const reasonHeader = "X-Error-Code"

// isAbsent reports whether err says that a commit, which is known to exist, has no such file.
func isAbsent(err error) bool {
	status, header := refusal(err)
	reason := header.Get(reasonHeader)
	return status == http.StatusNotFound && (reason == "" || reason == "EntryNotFound")
}

// fileList stands for a file's name in messages about listing a data set.
const fileList = "list of files"

// explain turns the failure to fetch a file into what the user can do about it.
func (r *repo) explain(err error, file string) error {
	if err == nil {
		return nil
	}
	server, token := r.settings.Server(), r.tokenAdvice()
	noun, revision := "model", "model_revision"
	if r.kind == datasets {
		noun, revision = "data set", "what follows the @"
	}
	_, local := errors.AsType[*fs.PathError](err)
	status, header := refusal(err)
	switch reason := header.Get(reasonHeader); {
	case r.rejectsToken(err), r.tokenRejected && status == http.StatusUnauthorized:
		return fmt.Errorf("%s does not give %s without a valid token, and %s", server, r.name, r.renewToken())
	case status == http.StatusTooManyRequests && r.client.Token == "":
		return fmt.Errorf("fetching %s from %s: %v: try again in five minutes, or log in, which raises the limit", r.name, server, err)
	case status == http.StatusTooManyRequests:
		return fmt.Errorf("fetching %s from %s: %v: try again in five minutes", r.name, server, err)
	case reason == "GatedRepo":
		return fmt.Errorf("%s is gated: ask for access at %s%s, and %s", r.name, server, r.page(), token)
	case reason == "RevisionNotFound":
		return notExist("%s has no revision %q: check %s", r.name, r.revision, revision)
	case reason == "EntryNotFound", isAbsent(err) && file != configFile && file != fileList:
		return notExist("%s has no %s at revision %q, and heed needs that file", r.name, file, r.revision)
	case status == http.StatusNotFound, status == http.StatusUnauthorized:
		// To a stranger the hub answers 401 for private and for unknown repositories alike.
		return notExist("%q is not a folder, and %s shows no such %s at revision %q (%d): check the spelling; if it is private, %s",
			r.name, server, noun, r.revision, status, token)
	case status == http.StatusForbidden:
		return fmt.Errorf("%q is not a folder, and %s refuses access to its %s (403): check the name, and %s",
			r.name, server, file, token)
	case local:
		return fmt.Errorf("saving %s/%s: %v: mend that, or set HF_HOME to another folder", r.name, file, err)
	default:
		return fmt.Errorf("%q is not a folder, and fetching its %s from %s failed: %v: "+
			"check the network, HTTPS_PROXY and HF_ENDPOINT; a download resumes where it stopped", r.name, file, server, err)
	}
}
