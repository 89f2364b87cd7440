// Reads ralph's exchanges with the fake GitHub from stdin, and checks both sides against GitHub's own descriptions.
// Requests must be valid in full. Answers may leave fields out, but may not invent any.

import { readFileSync } from "node:fs";
import { validate as validateQuery } from "@octokit/graphql-schema";
import Ajv from "ajv";

/**
 * @typedef {{method: string, path: string, query: Record<string, string>, body: any}} Asked
 * @typedef {{status: number, body: string}} Reply
 * @typedef {Record<string, any>} Schema
 */

const file = new URL("node_modules/@octokit/openapi/generated/api.github.com.json", import.meta.url);
const description = JSON.parse(readFileSync(file, "utf8"));
const ajv = new Ajv({ strict: false, validateFormats: false });

/** @type {(node: Schema) => Schema} */
const resolve = (node) =>
  node.$ref ? resolve(node.$ref.split("/").slice(1).reduce((parent, key) => parent[key], description)) : node;

/** @type {(schema: Schema) => Schema} One schema with the fields of all its parts. */
const flatten = (schema) =>
  schema.allOf
    ? { ...schema, properties: Object.assign({}, ...schema.allOf.map((part) => flatten(resolve(part)).properties)) }
    : schema;

/**
 * The problems of a value, in which every field must be one that the schema names.
 * @type {(node: Schema, value: any, where: string, isWhole: boolean) => string[]}
 */
function problems(node, value, where, isWhole) {
  const schema = flatten(resolve(node));
  const choices = schema.oneOf ?? schema.anyOf;
  if (value === null) return schema.nullable ? [] : [`${where} may not be null`];
  if (choices) {
    const found = choices.map((choice) => problems(choice, value, where, isWhole));
    return found.some((list) => list.length === 0) ? [] : found.flat();
  }
  const shape = { type: schema.type, enum: schema.enum };
  if (!ajv.validate(JSON.parse(JSON.stringify(shape)), value)) return [`${where}: ${ajv.errorsText()}: ${value}`];
  if (Array.isArray(value)) return value.flatMap((item) => problems(schema.items, item, `${where}[]`, isWhole));
  if (typeof value !== "object") return [];
  const missing = (isWhole ? (schema.required ?? []) : []).filter((name) => !(name in value));
  const field = ([name, inner]) =>
    schema.properties?.[name]
      ? problems(schema.properties[name], inner, `${where}.${name}`, isWhole)
      : [`${where}.${name} is not in the description`];
  return [...missing.map((name) => `${where}.${name} is missing`), ...Object.entries(value).flatMap(field)];
}

/** @type {(asked: Asked, reply: Reply) => [string, string[]]} The operation's name, and the problems. */
function check(asked, reply) {
  if (asked.path === "/graphql") return ["graphql", validateQuery(asked.body.query).map(String)];
  const matches = (template) => new RegExp(`^${template.replace(/{\w+}/g, "[^/]+")}$`).test(asked.path);
  const operations = Object.entries(description.paths).filter(([template]) => matches(template));
  const operation = operations.map(([, methods]) => methods[asked.method.toLowerCase()]).find(Boolean);
  if (!operation) return [asked.path, [`there is no such ${asked.method}`]];

  const parameters = operation.parameters.map(resolve).filter((parameter) => parameter.in === "query");
  const query = { properties: Object.fromEntries(parameters.map(({ name, schema }) => [name, schema])) };
  const typed = Object.entries(asked.query).map(([name, text]) => [name, name.endsWith("page") ? Number(text) : text]);
  const found = problems(query, Object.fromEntries(typed), "query", true);
  const body = operation.requestBody?.content["application/json"].schema ?? {};
  if (asked.body) found.push(...problems(body, asked.body, "body", true));

  // Any GET may be answered with 304.
  const answer = reply.status === 304 ? {} : operation.responses[reply.status];
  if (!answer) return [operation.operationId, [...found, `it never answers ${reply.status}`]];
  const schema = resolve(answer).content?.["application/json"].schema;
  if (schema) found.push(...problems(schema, JSON.parse(reply.body), "answer", false));
  return [operation.operationId, found];
}

const lines = new Set();
for (const [asked, reply] of JSON.parse(readFileSync(0, "utf8"))) {
  const [name, found] = check(asked, reply);
  lines.add(`checked ${name}`);
  for (const problem of found) lines.add(`${name}: ${problem}`);
  if (found.length > 0) process.exitCode = 1;
}
console.log([...lines].join("\n"));
