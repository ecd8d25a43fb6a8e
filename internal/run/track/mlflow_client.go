package track

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/heed/heed/internal/files"
)

type object = map[string]any

// mlflowClient speaks MLflow's REST API, set up by the variables that MLflow's own client reads.
type mlflowClient struct {
	server   *url.URL
	http     http.Client
	answered func() // called for each request that succeeds
}

func newMLflowClient(answered func()) (*mlflowClient, error) {
	server, err := url.Parse(os.Getenv("MLFLOW_TRACKING_URI"))
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return nil, errors.New("report_to: mlflow needs MLFLOW_TRACKING_URI to be a tracking server's http:// or https:// address. " +
			"heed can't write MLflow's files or databases itself: `mlflow server --backend-store-uri URI` serves them")
	}
	if strings.Contains(server.Path+server.RawQuery+server.Fragment, "@") { // part of the credentials has been taken for the host
		return nil, errors.New("MLFLOW_TRACKING_URI has a /, ? or # in its credentials: percent-encode it, " +
			"or use MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD")
	}
	return &mlflowClient{server, http.Client{Timeout: 30 * time.Second}, answered}, nil
}

// refusal is an answer other than 200.
type refusal struct {
	Code    string `json:"error_code"`
	Message string
}

func (r *refusal) Error() string { return r.Message }

func refusedAs(err error, code string) bool {
	var r *refusal
	return errors.As(err, &r) && r.Code == code
}

func (c *mlflowClient) get(ctx context.Context, method string, query url.Values, answer any) error {
	return c.call(ctx, http.MethodGet, method, query, nil, answer)
}

func (c *mlflowClient) post(ctx context.Context, method string, body object, answer any) error {
	return c.call(ctx, http.MethodPost, method, nil, files.JSON(body), answer)
}

func (c *mlflowClient) call(ctx context.Context, verb, method string, query url.Values, body []byte, answer any) error {
	address := c.server.JoinPath("api/2.0/mlflow", method)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, verb, address.String(), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if user := os.Getenv("MLFLOW_TRACKING_USERNAME"); user != "" {
		request.SetBasicAuth(user, os.Getenv("MLFLOW_TRACKING_PASSWORD"))
	} else if token := os.Getenv("MLFLOW_TRACKING_TOKEN"); token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := c.http.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok { // it spells out the address, whose user may be a token
		return fmt.Errorf("asking %s for %s: %w", c.server.Host, method, failed.Err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 16<<20))
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		r := &refusal{}
		// The reason for refusing credentials may quote them.
		if json.Unmarshal(text, r) != nil || r.Message == "" || response.StatusCode == http.StatusUnauthorized {
			r.Message = "check MLFLOW_TRACKING_URI and the credentials"
		}
		return fmt.Errorf("%s answered %s with %s: %w", c.server.Host, method, response.Status, r)
	}
	if answer == nil {
		answer = &struct{}{} // a login page also answers 200, and must not pass for a receipt
	}
	if err := json.Unmarshal(text, answer); err != nil {
		return fmt.Errorf("%s did not answer %s as MLflow does: %w", c.server.Host, method, err)
	}
	c.answered()
	return nil
}
