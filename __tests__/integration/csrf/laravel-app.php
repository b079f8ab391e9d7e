<?php
// A Laravel application with its own session and CSRF middleware, for `php -S`. It keeps its sessions and orders in the working directory.
require 'Illuminate/autoload.php';

use Illuminate\Contracts\Debug\ExceptionHandler;
use Illuminate\Foundation;
use Illuminate\Http\Request;

$app = new Foundation\Application(getcwd());
$app['env'] = 'production';
$app->instance('config', new Illuminate\Config\Repository([
    'app' => ['key' => str_repeat('k', 32), 'cipher' => 'AES-256-CBC', 'debug' => false],
    'view' => ['paths' => [], 'compiled' => getcwd()],
    'session' => [
        'driver' => 'file', 'files' => getcwd(), 'lifetime' => 10, 'expire_on_close' => false, 'encrypt' => false,
        'lottery' => [0, 1], 'cookie' => 'session', 'path' => '/', 'domain' => null, 'secure' => false,
    ],
]));
$app->singleton(ExceptionHandler::class, Foundation\Exceptions\Handler::class);
foreach (['Cookie', 'Encryption', 'Filesystem', 'Session', 'View'] as $part) {
    $app->register("Illuminate\\$part\\{$part}ServiceProvider");
}
Illuminate\Support\Facades\Facade::setFacadeApplication($app);
$app->bootstrapWith([]);

$middleware = [
    Illuminate\Cookie\Middleware\EncryptCookies::class,
    Illuminate\Session\Middleware\StartSession::class,
    Foundation\Http\Middleware\VerifyCsrfToken::class,
];
$app['router']->middleware($middleware)->group(function ($router) {
    $router->get('/', fn () => '<p>Shop</p>');
    $router->get('/csrf-token', fn () => ['token' => csrf_token()]);
    $router->post('/orders', function () {
        file_put_contents('orders.txt', "order\n", FILE_APPEND);
        return ['orders' => count(file('orders.txt'))];
    });
    $router->post('/forbidden', fn () => response('Not yours', 403));
});

(new Foundation\Http\Kernel($app, $app['router']))->handle(Request::capture())->send();
