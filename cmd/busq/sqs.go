package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/busq/busq/api/client"
)

// sqsRegion is the region that is printed, because the AWS SDKs need one. busq accepts any region.
const sqsRegion = "us-east-1"

func (a *app) sqsCommand() *cobra.Command {
	return parentCommand("sqs", "Connect programs written for Amazon SQS", a.sqsEnvCommand())
}

func (a *app) sqsEnvCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "env",
		Short: "Print the token's SQS keys, an endpoint and a region, as shell exports",
		Long: `Print the variables that point an AWS SDK at busq. The keys have the rights and
the life of the token in use. The endpoint is the first of the URLs.

AWS's SDK for JavaScript also needs the endpoint in code:
new SQSClient({ endpoint: process.env.AWS_ENDPOINT_URL_SQS }).`,
		Example: `  eval "$(busq sqs env)"`,
		Args:    argumentCount(0, 0),
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			keys, err := c.SQSCredentials(ctx)
			if err != nil {
				return err
			}
			endpoint := strings.TrimRight(splitList(a.connection.urls)[0], "/")
			if a.json {
				return a.object(map[string]string{
					"access_key_id": keys.AccessKeyID, "secret_access_key": keys.SecretAccessKey, "endpoint": endpoint,
					"region": sqsRegion,
				})
			}
			for _, variable := range [][2]string{
				{"AWS_ACCESS_KEY_ID", keys.AccessKeyID}, {"AWS_SECRET_ACCESS_KEY", keys.SecretAccessKey},
				{"AWS_ENDPOINT_URL_SQS", endpoint}, {"AWS_REGION", sqsRegion}, {"AWS_DEFAULT_REGION", sqsRegion},
			} {
				if err := a.line("export %s='%s'", variable[0], strings.ReplaceAll(variable[1], "'", `'\''`)); err != nil {
					return err
				}
			}
			return nil
		}),
	}
}
