import { serve } from './loopback.js';

const KEY = 'lin_api_loopback';

const failure = (message: string, code: string) => ({ data: null, errors: [{ message, extensions: { code } }] });

export type LoopbackLinear = Awaited<ReturnType<typeof startLinear>>;

/** A Linear on loopback that answers as its API's documentation says. */
export async function startLinear(tickets: Record<string, { title: string; description?: string }> = {}) {
  const comments: { ticket: string; body: string }[] = [];
  const server = await serve(({ headers, body }, response) => {
    if (linear.failure === 'rate_limited') response.statusCode = 400;
    if (linear.failure === 'rate_limited') return failure('Rate limit exceeded', 'RATELIMITED');
    if (linear.failure) return void response.writeHead(linear.failure).end();
    if (headers.authorization !== KEY) {
      response.statusCode = 400;
      return failure('Authentication required, not authenticated', 'AUTHENTICATION_ERROR');
    }
    const { query, variables } = JSON.parse(body);
    const identifier = variables.id ?? variables.input.issueId;
    if (!tickets[identifier]) return failure('Entity not found: Issue', 'INPUT_ERROR');
    if (!query.includes('commentCreate')) {
      return { data: { issue: { identifier, description: null, ...tickets[identifier] } } };
    }
    comments.push({ ticket: identifier, body: variables.input.body });
    return { data: { commentCreate: { success: true } } };
  });
  const linear = {
    /** The variables that point Smith here. */
    env: { LINEAR_API_KEY: KEY, LINEAR_API_URL: `${server.url}/graphql` },
    tickets,
    comments,
    /** Set it to an HTTP status, or to `rate_limited`, to break every request. */
    failure: undefined as number | 'rate_limited' | undefined,
    stop: server.stop,
  };
  return linear;
}
