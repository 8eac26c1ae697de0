// Package sqstest runs Amazon's SDK for Go, and other programs written for SQS, against real nodes on loopback.
//
// It is a module of its own, so that the server depends on none of them. Every client is given its endpoint and keys, so none
// looks for AWS.
package sqstest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

// Region is the one that clients sign for. busq accepts any.
const Region = "us-east-1"

// Endpoint is all that an SQS client needs to know.
type Endpoint struct {
	URL             string `json:"-"`
	AccessKeyID     string `json:"access_key_id"`
	SecretAccessKey string `json:"secret_access_key"`
}

// NewEndpoint asks the node at url for a token's keys.
func NewEndpoint(ctx context.Context, url, token string) (Endpoint, error) {
	endpoint := Endpoint{URL: url}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url+"/v1/sqs-credentials", nil)
	if err != nil {
		return endpoint, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return endpoint, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return endpoint, fmt.Errorf("asking for SQS keys: %s", response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&endpoint)
	return endpoint, err
}

// Credentials returns the keys as the SDK's signer takes them.
func (e Endpoint) Credentials() aws.Credentials {
	return aws.Credentials{AccessKeyID: e.AccessKeyID, SecretAccessKey: e.SecretAccessKey}
}

// Config returns an SDK configuration that takes nothing from the environment.
func (e Endpoint) Config() aws.Config {
	keys := func(context.Context) (aws.Credentials, error) { return e.Credentials(), nil }
	return aws.Config{Region: Region, BaseEndpoint: &e.URL, Credentials: aws.CredentialsProviderFunc(keys)}
}

// Client returns the SDK's client for the endpoint.
func (e Endpoint) Client() *sqs.Client { return sqs.NewFromConfig(e.Config()) }
